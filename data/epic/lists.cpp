#include "data/epic/lists.h"

#include <algorithm>

#include "data/activitynet.h"
#include "data/epic/actions.h"
#include "data/epic/columns.h"
#include "data/parse.h"

namespace fg {
namespace {

constexpr double kListFramesPerSecond = 30;  // in RULSTM's lists, whatever the video's own rate

class ListReader {
 public:
  explicit ListReader(const Path& folder) {
    annotations_.path = folder;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (folded(entry.path().extension()) == ".csv") files_[folded(entry.path().stem())] = entry.path();
    }
    if (!files_.contains("actions")) {
      throw InputError(
          folder.string(),
          " has no actions.csv. It must hold RULSTM's table of actions beside RULSTM's or EPIC's lists.");
    }
    annotations_.table = read_action_table(files_["actions"]);
    for (const ActionClass& action : annotations_.table) {
      by_pair_.emplace(std::pair(action.verb, action.noun), &action);
    }
  }

  // EPIC's own lists have the exact times, so RULSTM's fill only the subsets that they leave.
  Annotations read() {
    read_epic("epic_100_train", "narration_id", "training");
    read_epic("epic_100_validation", "narration_id", "validation");
    read_epic("epic_100_test_timestamps", "narration_id", "test");
    for (const std::string subset : {"training", "validation"}) {
      if (files_.contains(subset + "_videos")) {
        read_epic("epic_train_action_labels", "uid", subset, first_column(subset + "_videos"));
      }
    }
    for (const auto& [stem, path] : files_) {
      const std::string subset = stem == "test_timestamps" ? "test" : stem,
                        plain = subset.substr(0, subset.find_first_of("123456789"));
      const bool is_list =
          std::set<std::string>{"training", "validation", "test", "test_seen", "test_unseen"}.contains(plain);
      if (is_list && !ids_.contains(subset)) read_rulstm(path, subset);
    }
    faults_.throw_if_any();
    if (annotations_.videos.empty()) {
      throw InputError(annotations_.path.string(), " has no list such as training.csv or EPIC_100_train.csv");
    }
    read_groups();
    return annotations_;
  }

 private:
  void add(const std::string& subset, const std::string& video, const Segment& segment) {
    if (segment.end < segment.start) {
      throw InputError("the segment ends at ", segment.end, " s, before it starts at ", segment.start, " s");
    }
    if (!ids_[subset].insert(segment.id).second) {
      throw InputError("the id ", in_quotes(segment.id), " appears twice");
    }
    const auto [place, is_new] = places_.emplace(std::pair(subset, video), annotations_.videos.size());
    if (is_new) annotations_.videos.push_back({video, subset, {}, {}});
    annotations_.videos[place->second].segments.push_back(segment);
  }

  void read_rulstm(const Path& path, const std::string& subset) {
    Columns file(path, "video", {"id", "video", "start", "stop", "verb", "noun", "action"});
    file.for_each_row(faults_, [&] {
      const auto time = [&](const char* column) {
        return static_cast<double>(file.whole(column, INT32_MAX)) / kListFramesPerSecond;
      };
      const auto& table = annotations_.table;
      const bool labelled = file.filled("verb") || !subset.starts_with("test");
      add(subset, file.word("video"),
          {time("start"), time("stop"), labelled ? table[file.whole("action", std::ssize(table))].name : "",
           file.word("id")});
    });
  }

  void read_epic(const std::string& stem, const std::string& id, const std::string& subset,
                 const std::set<std::string>& only_videos = {}) {
    if (!files_.contains(stem)) return;
    Columns file(files_[stem], id);
    std::vector<std::string> unlisted;
    file.for_each_row(faults_, [&] {
      if (!only_videos.empty() && !only_videos.contains(file.word("video_id"))) return;
      Segment segment{file.seconds("start_timestamp"), file.seconds("stop_timestamp"), "", file.word(id)};
      if (subset != "test") {
        const auto action =
            by_pair_.find({file.whole("verb_class", kMaxClasses), file.whole("noun_class", kMaxClasses)});
        action == by_pair_.end() ? unlisted.push_back(in_quotes(segment.id))
                                 : void(segment.label = action->second->name);
      }
      add(subset, file.word("video_id"), segment);
    });
    if (unlisted.empty()) return;
    warn(text(files_[stem].string(), ": actions.csv lacks the verb and noun of ",
              counted(std::ssize(unlisted), "row"), ", which count as unlabelled: ", some_of(unlisted)));
  }

  // With the header, if there is one: no id, class or participant is named like it.
  std::set<std::string> first_column(const std::string& stem) const {
    std::set<std::string> values;
    if (!files_.contains(stem)) return values;
    for (const CsvRow& row : read_csv(files_.at(stem))) values.insert(row.cells[0]);
    return values;
  }

  std::set<int64_t> class_numbers(const std::string& stem) const {
    std::set<int64_t> numbers;
    for (const std::string& cell : first_column(stem)) {
      if (const auto number = parse_number(cell); number >= 0 && number < kMaxClasses) {
        numbers.insert(static_cast<int64_t>(*number));
      }
    }
    return numbers;
  }

  // RULSTM lists the ids of each group. EPIC lists its classes or its participants.
  void read_groups() {
    annotations_.many_shot_verbs = class_numbers("epic_many_shot_verbs");
    annotations_.many_shot_nouns = class_numbers("epic_many_shot_nouns");
    auto& groups = annotations_.groups;
    groups["unseen"] = first_column("validation_unseen_participants_ids");
    for (const std::string part : {"verb", "noun", "action"}) {
      groups["tail_" + part] = first_column(text("validation_tail_", part, "s_ids"));
    }

    const std::set<int64_t> verbs = class_numbers("epic_100_tail_verbs"),
                            nouns = class_numbers("epic_100_tail_nouns");
    const std::set<std::string> people = first_column("epic_100_unseen_participant_ids_validation");
    std::map<std::string, const ActionClass*> by_name;
    for (const ActionClass& action : annotations_.table) by_name[action.name] = &action;
    for (const Video& video : annotations_.videos) {
      for (const Segment& segment : video.segments) {
        if (segment.label.empty()) continue;
        const bool verb = verbs.contains(by_name[segment.label]->verb),
                   noun = nouns.contains(by_name[segment.label]->noun);
        if (verb) groups["tail_verb"].insert(segment.id);
        if (noun) groups["tail_noun"].insert(segment.id);
        if (verb || noun) groups["tail_action"].insert(segment.id);
        if (people.contains(video.name.substr(0, video.name.find('_')))) groups["unseen"].insert(segment.id);
      }
    }
  }

  std::map<std::string, Path> files_;  // by stem, in lower case
  Annotations annotations_;
  std::map<std::pair<int64_t, int64_t>, const ActionClass*> by_pair_;
  std::map<std::pair<std::string, std::string>, size_t> places_;  // of each subset's videos
  std::map<std::string, std::set<std::string>> ids_;              // by subset
  Faults faults_;
};

}  // namespace

Annotations read_action_lists(const Path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) return ListReader(path).read();
  if (folded(path.extension()) == ".csv" && std::filesystem::exists(path, error)) {
    return ListReader(path.has_parent_path() ? path.parent_path() : ".").read();
  }
  Annotations annotations = read_annotations(path);
  for (std::string words : annotations.classes()) {
    ActionClass& action = annotations.table.emplace_back(ActionClass{words, ""});
    std::replace(words.begin(), words.end(), '_', ' ');
    action.words = words;
  }
  for (Video& video : annotations.videos) {
    for (size_t i = 0; i < video.segments.size(); ++i) video.segments[i].id = text(video.name, '_', i);
  }
  return annotations;
}

}  // namespace fg
