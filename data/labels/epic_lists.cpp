// The lists of EPIC-Kitchens and of RULSTM, which also has EGTEA's: a folder of CSV files as published.
#include <algorithm>

#include "data/labels/formats.h"
#include "data/parse.h"
#include "data/text/csv.h"

namespace fg {
namespace {

constexpr double kListFramesPerSecond = 30;  // in RULSTM's lists, whatever the video's own rate

bool is_rulstm_list(const std::string& stem) {
  return is_one_of(stem.substr(0, stem.find_first_of("123456789")),
                   "training validation test test_timestamps test_seen test_unseen");
}

// "take wrap:plastic" and "pick-up_jug:measuring" are "take plastic wrap" and "pick-up measuring jug".
std::string epic_words(const std::string& name) {
  const size_t gap = name.find_first_of(" _");
  if (gap == std::string::npos) return name;
  const std::vector<std::string> noun = split_at(name.substr(gap + 1), ':');
  return text(name.substr(0, gap), ' ', noun.size() > 1 ? noun.back() + ' ' : "", noun.front());
}

// "Inspect/Read_recipe" and "Take_eating:utensil" are "Inspect recipe" and "Take eating utensil".
std::string egtea_words(const std::string& name) {
  const size_t gap = name.find('_');
  if (gap == std::string::npos) return name;
  std::string noun = name.substr(gap + 1);
  for (const char mark : {':', '_'}) std::ranges::replace(noun, mark, ' ');
  return text(name.substr(0, std::min(gap, name.find('/'))), ' ', noun);
}

ActionClass action_in(const Columns& file) {
  const std::string& name = file.word("action");
  if (file.has_header()) {
    return {name, epic_words(name), file.whole("verb", kMaxClasses), file.whole("noun", kMaxClasses)};
  }
  const std::vector<std::string> pair = split_at(file.word("verb_noun"), '_');
  const double verb = parse_number(pair.front()).value_or(-1), noun = parse_number(pair.back()).value_or(-1);
  if (pair.size() != 2 || std::min(verb, noun) < 0 || std::max(verb, noun) >= kMaxClasses) {
    throw InputError(
        in_quotes(file.word("verb_noun")),
        " must be a verb and a noun such as 3_7, or the file needs the header id,verb,noun,action");
  }
  return {name, egtea_words(name), static_cast<int64_t>(verb), static_cast<int64_t>(noun)};
}

// RULSTM's actions.csv, in any of its three layouts.
std::vector<ActionClass> read_action_table(const Path& path) {
  Columns file(path, "action", {"id", "verb_noun", "action"});
  std::map<int64_t, ActionClass> by_id;
  Faults faults;
  file.for_each_row(faults, [&] {
    if (!by_id.emplace(file.whole("id", kMaxClasses), action_in(file)).second) {
      throw InputError("the id ", file.word("id"), " appears twice");
    }
  });
  faults.throw_if_any();

  std::vector<ActionClass> table;
  std::set<std::string> names;
  for (auto& [id, action] : by_id) {
    if (id != std::ssize(table)) break;
    if (!names.insert(action.name).second) action.name += text(" #", id);
    table.push_back(action);
  }
  if (table.empty() || table.size() < by_id.size()) {
    throw InputError(path, " has no action with the id ", table.size());
  }
  return table;
}

std::pair<int64_t, int64_t> verb_and_noun(const Columns& row) {
  return {row.whole("verb_class", kMaxClasses), row.whole("noun_class", kMaxClasses)};
}

class ListReader {
 public:
  ListReader(const Path& folder, const LabelOptions& options, Faults& faults)
      : options_(options), faults_(faults) {
    annotations_.path = folder;
    for (const Path& file : files_in(folder, "csv")) files_[folded(file.stem())] = file;
    annotations_.table =
        files_.contains("actions") ? read_action_table(files_["actions"]) : actions_in_epic_lists();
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
    // EGTEA's lists are numbered by their split.
    bool has_folds = false;
    for (const auto& [stem, path] : files_) {
      if (!is_rulstm_list(stem)) continue;
      const size_t digit = std::min(stem.find_first_of("123456789"), stem.size());
      const std::string subset = stem == "test_timestamps" ? "test" : stem.substr(0, digit);
      const std::string fold = stem.substr(digit);
      has_folds = has_folds || !fold.empty();
      const bool in_fold = fold.empty() || fold == text(std::max<int64_t>(options_.fold, 1));
      if (in_fold && !ids_.contains(subset)) read_rulstm(path, subset);
    }
    if (ids_.empty()) {
      faults_.add(annotations_.path, " has no list such as training.csv or EPIC_100_train.csv",
                  options_.fold > 0 ? " for this fold" : "");
    }
    if (options_.fold > 1 && !options_.inherited.contains("fold") && !has_folds) {
      faults_.add("fold is ", options_.fold, ", but ", annotations_.path,
                  " has no numbered lists such as training", options_.fold, ".csv. Leave fold out.");
    }
    warn_of_repeats(repeats_, annotations_.path);
    read_groups();
    read_durations();
    if (options_.target != "action") {
      keep_only(options_.target == "verb" ? &ActionClass::verb : &ActionClass::noun);
    }
    annotations_.lists_samples = true;
    return annotations_;
  }

 private:
  using Sample = std::tuple<std::string, double, double, std::string>;  // video, start, end and label

  // A list that the folder lacks has no rows. Its header is the row that names `key`.
  void for_each_row(const std::string& stem, const std::string& key, Faults& faults,
                    const std::function<void(const Columns&)>& read) {
    if (!files_.contains(stem)) return;
    Columns file(files_[stem], key);
    file.for_each_row(faults, [&] { read(file); });
  }

  // The name of each verb or noun, from EPIC's list of them.
  std::map<int64_t, std::string> class_names(const std::string& part) {
    std::map<int64_t, std::string> names;
    for_each_row("epic_100_" + part + "_classes", "key", faults_,
                 [&](const Columns& row) { names[row.whole("id", kMaxClasses)] = row.word("key"); });
    return names;
  }

  // Without RULSTM's table, the actions are the pairs of a verb and a noun that occur, in their order.
  std::vector<ActionClass> actions_in_epic_lists() {
    std::set<std::pair<int64_t, int64_t>> pairs;
    Faults later;  // reading the rows finds them again
    for (const char* stem : {"epic_100_train", "epic_100_validation"}) {
      for_each_row(stem, "narration_id", later,
                   [&](const Columns& row) { pairs.insert(verb_and_noun(row)); });
    }
    auto verbs = class_names("verb"), nouns = class_names("noun");
    std::vector<ActionClass> table;
    for (const auto& [verb, noun] : pairs) {
      const std::string name = text(verbs.emplace(verb, text("verb", verb)).first->second, ' ',
                                    nouns.emplace(noun, text("noun", noun)).first->second);
      table.push_back({name, epic_words(name), verb, noun});
    }
    return table;
  }

  void read_durations() {
    std::map<std::string, double> durations;
    for_each_row("epic_100_video_info", "video_id", faults_, [&](const Columns& row) {
      durations[video_key(row.word("video_id"))] = row.seconds("duration");
    });
    for (Video& video : annotations_.videos) {
      const double duration = durations[video_key(video.name)];
      if (duration > 0) video.duration = duration;
    }
  }

  // Labels each segment with its verb, or its noun, alone.
  void keep_only(int64_t ActionClass::*part) {
    std::map<int64_t, std::string> names = class_names(options_.target);
    std::map<std::string, std::string> labels = {{"", ""}};
    std::set<std::string> taken;
    for (const ActionClass& action : annotations_.table) {
      const size_t gap = action.words.find(' ');
      const std::string word =
          part == &ActionClass::verb ? action.words.substr(0, gap) : action.words.substr(gap + 1);
      if (!names.contains(action.*part)) {
        names[action.*part] = taken.insert(word).second ? word : text(word, " #", action.*part);
      }
      labels[action.name] = names[action.*part];
    }
    for (Video& video : annotations_.videos) {
      for (Segment& segment : video.segments) segment.label = labels[segment.label];
    }
    annotations_ = {annotations_.path, std::move(annotations_.videos)};
  }

  void add(const std::string& subset, const std::string& video, const Segment& segment) {
    if (segment.end < segment.start) {
      throw InputError("the segment ends at ", segment.end, " s, before it starts at ", segment.start, " s");
    }
    const Sample sample(video_key(video), segment.start, segment.end, segment.label);
    const auto [first, is_new_id] = ids_[subset].emplace(segment.id, sample);
    if (first->second != sample) {
      throw InputError("the id ", in_quotes(segment.id),
                       " is that of another sample above. Give each its own.");
    }
    if (!is_new_id) return repeats_.push_back(in_quotes(segment.id));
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
    std::vector<std::string> unlisted;
    for_each_row(stem, id, faults_, [&](const Columns& file) {
      if (!only_videos.empty() && !only_videos.contains(file.word("video_id"))) return;
      Segment segment{file.seconds("start_timestamp"), file.seconds("stop_timestamp"), "", file.word(id)};
      if (subset != "test") {
        const auto action = by_pair_.find(verb_and_noun(file));
        if (action == by_pair_.end()) unlisted.push_back(segment.id);
        if (action != by_pair_.end()) segment.label = action->second->name;
      }
      add(subset, file.word("video_id"), segment);
    });
    if (unlisted.empty()) return;
    warn(files_[stem], ": actions.csv lacks the verb and noun of ", counted(std::ssize(unlisted), "row"),
         ", which count as unlabelled: ", some_quoted(unlisted));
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

    const std::set<int64_t> verbs = class_numbers("epic_100_tail_verbs");
    const std::set<int64_t> nouns = class_numbers("epic_100_tail_nouns");
    const std::set<std::string> people = first_column("epic_100_unseen_participant_ids_validation");
    std::map<std::string, ActionClass> by_name;
    for (const ActionClass& action : annotations_.table) by_name[action.name] = action;
    for (const Video& video : annotations_.videos) {
      for (const Segment& segment : video.segments) {
        if (segment.label.empty()) continue;
        const ActionClass& action = by_name[segment.label];
        const bool verb = verbs.contains(action.verb), noun = nouns.contains(action.noun);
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
  std::map<std::string, std::map<std::string, Sample>> ids_;      // by subset
  std::vector<std::string> repeats_;                              // the ids of rows that were pasted twice
  const LabelOptions& options_;
  Faults& faults_;
};

}  // namespace

bool is_epic_list(const Path& path) {
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  if (!is_folder && !(has_extension(path, "csv") && fs::exists(path, error))) return false;
  std::set<std::string> stems;
  for (const Path& file : files_in(is_folder ? path : fs::absolute(path).parent_path(), "csv")) {
    stems.insert(folded(file.stem()));
  }
  return std::ranges::any_of(stems, [&](const std::string& stem) {
    const bool is_list = stem.starts_with("epic_100_") ||
                         (stems.contains("actions") && (is_rulstm_list(stem) || stem.starts_with("epic_")));
    return is_list && (is_folder || stem == folded(path.stem()));
  });
}

Annotations read_epic_lists(const Path& path, const LabelOptions& options, Faults& faults) {
  const Path folder = fs::is_directory(path) ? path : path.parent_path();
  return ListReader(folder.empty() ? "." : folder, options, faults).read();
}

}  // namespace fg
