#include "data/parse.h"
#include "data/stores/store.h"
#include "train/cli/command_line.h"
#include "train/tasks/panel.h"
#include "train/tasks/trained_model.h"

namespace fg::cli {
namespace {

struct Member {
  RunFolder run;
  double weight;
  std::unique_ptr<Model> model;
};

Member read_member(const std::string& word) {
  const size_t colon = fs::is_directory(word) ? std::string::npos : word.rfind(':');
  const double weight = colon == std::string::npos ? 1 : parse_number(word.substr(colon + 1)).value_or(-1);
  if (weight < 0 || weight > 1e6) {
    throw InputError(in_quotes(word), " must be RUN:WEIGHT, with a weight from 0 to 1000000 such as 1.5");
  }
  const RunFolder run(word.substr(0, colon));
  Member member{run, weight, read_model(run)};
  if (member.model->settings().detects()) {
    throw InputError(run.path(), " is a run of ", member.model->kind.name,
                     " that detects, and fuse needs runs that anticipate");
  }
  if (!run.finished()) throw InputError(run.path(), " is unfinished. ", run.how_to_finish());
  return member;
}

// Earlier runs may have saved "v.mp4_3" for the sample that is now "v_3".
void adopt_ids(const std::vector<Video>& videos, SampleLogits& logits) {
  const Spellings names(names_of(videos), video_key);
  for (auto& [id, start] : logits.samples) {
    const size_t number = id.rfind('_');
    if (number != std::string::npos) id = names(id.substr(0, number)) + id.substr(number);
  }
}

// The first sample that the run had something to observe of and did not save, if any.
// Throws InputError if one that it saved has moved.
std::optional<std::string> unsaved_sample(const SampleLogits& logits, const std::vector<Video>& videos,
                                          const Path& file, const std::string& advice) {
  std::map<std::string, double> starts;
  for (const auto& [id, start] : logits.samples) starts[id] = start;
  std::optional<std::string> unsaved;
  for (const Video& video : videos) {
    for (const auto& [start, end, label, id] : video.segments) {
      const bool observable = start > logits.tau_a + 1 && start < video.duration.value_or(kMaxSeconds);
      if (!starts.contains(id)) {
        if (observable && !unsaved) unsaved = id;
      } else if (std::abs(starts[id] - start) > 1.0 / 30) {  // RULSTM rounds EPIC's times
        throw InputError(file, " was made for other annotations: its sample ", in_quotes(id), " starts at ",
                         starts[id], " s, not ", start, " s. Make it again with: ", advice);
      }
    }
  }
  return unsaved;
}

// Those that the run saved, if they cover the subset, or else new ones from its own data.
SampleLogits logits_of(const Member& member, const ScoredSubset& subset, Device device) {
  const Path file = member.run.logits(subset.videos[0].subset);
  const std::string advice =
      text("foregrad eval ", member.run.path(), " --subset ", subset.name, " --save-logits");
  std::string lack = "does not exist";
  if (fs::exists(file)) {
    SampleLogits logits = SampleLogits::read(file, std::ssize(subset.annotations.table));
    if (!subset.annotations.lists_samples) adopt_ids(subset.videos, logits);
    const std::optional<std::string> unsaved = unsaved_sample(logits, subset.videos, file, advice);
    if (!unsaved) return logits;
    lack = "lacks the sample " + in_quotes(*unsaved);
  }
  if (!fs::exists(member.model->data.media())) {
    throw InputError(file, ' ', lack, ", and the run's data are not in ", member.model->data.media(),
                     ". Make it with: ", advice, " --features DIR");
  }
  const Dataset data = load_and_open(member.run, *member.model, subset, device);
  Panel folds(*member.model, answering_runs(member.run, *member.model, subset), subset, device);
  Model& scored = subset.needs_folds ? folds : *member.model;
  return scored.anticipate(data, member.model->settings().tau_a);
}

std::vector<int64_t> supervision_levels(const std::string& list) {
  std::vector<int64_t> levels;
  for (const std::string& word : split_at(list, ',')) {
    const std::string digit = trimmed(word);
    levels.push_back(digit.size() == 1 ? digit[0] - '0' : -1);
  }
  if (levels.size() == 3 &&
      std::all_of(levels.begin(), levels.end(), [](int64_t level) { return 0 <= level && level <= 5; })) {
    return levels;
  }
  throw InputError(
      "an EPIC-100 submission declares its supervision levels, from 0 to 5, for pretraining, labels and "
      "data. Give them as in --sls 1,4,4.");
}

class Ensemble {
 public:
  Ensemble(const std::vector<std::string>& words, const Path& annotations, Device device) : device_(device) {
    for (const std::string& word : words) {
      members_.push_back(read_member(word));
      require_same_classes(members_[0].model->classes, members_[0].run.path(), members_.back().model->classes,
                           members_.back().run.path());
    }
    if (std::ranges::max_element(members_, {}, &Member::weight)->weight == 0) {
      throw InputError("every weight is 0, so no run would count. Give at least one run a weight above 0.");
    }
    members_[0].model->move_data({annotations});
  }

  Printout score(const std::string& asked) {
    const ScoredSubset subset = open(asked);
    if (!has_labels(subset.videos)) {
      throw InputError("subset ", in_quotes(subset.name),
                       " has no labels to score. With --out FILE.zip, fuse writes a submission for it.");
    }
    const ActionScores scores = fused(subset);
    Json object = score_anticipation(scores, subset.annotations, subset.name, tau_a_);
    object.update(subset.to_json());
    std::set<std::string> skipped;
    for (const Member& member : members_) {
      object["runs"].push_back({{"run", member.run.path().string()}, {"weight", member.weight}});
      if (member.model->settings().keep_epoch == "best_test") object["keep_epoch"] = "best_test";
      skipped.insert(member.model->skipped_stages.begin(), member.model->skipped_stages.end());
    }
    object["skipped_stages"] = skipped;
    return {object, anticipation_table(object) + subset.note()};
  }

  // EPIC-55 has two test sets, and EPIC-100 one.
  Printout submit(const std::string& test, const std::string& declared_levels, const Path& zip) {
    Model& first = *members_[0].model;
    if (first.classes[0].verb < 0) {
      throw InputError("a submission needs verbs and nouns, which ", members_[0].run.path(), " lacks");
    }
    const std::vector<Video> listed =
        read_labels(first.data.annotations, label_options(first.settings())).videos;
    const bool epic55 = std::any_of(listed.begin(), listed.end(),
                                    [](const Video& video) { return video.subset == "test_seen"; });
    std::map<std::string, std::string> subsets = {{"test.json", test.empty() ? "test" : test}}, files;
    if (epic55) subsets = {{"seen.json", "test_seen"}, {"unseen.json", "test_unseen"}};
    const std::vector<int64_t> levels = epic55 ? std::vector<int64_t>() : supervision_levels(declared_levels);
    int64_t samples = 0, dropped = 0;
    for (const auto& [name, asked] : subsets) {
      const ScoredSubset subset = open(asked);
      const ActionScores scores = fused(subset);
      files[name] = submission_file(scores, subset.annotations.table, subset.videos, levels);
      for (const Video& video : subset.videos) {
        const auto is_scored = [&](const Segment& segment) { return scores.rows.contains(segment.id); };
        samples += std::ranges::count_if(video.segments, is_scored);
        dropped += std::ranges::count_if(video.segments, std::not_fn(is_scored));
      }
    }
    write_zip(zip, files);
    return {
        {{"submission", zip.string()}, {"tau_a", tau_a_}, {"num_samples", samples}, {"num_dropped", dropped}},
        text("Wrote ", zip, ": scores for ", counted(samples, "sample"), ", and zeros for ", dropped,
             " with nothing to observe.\n")};
  }

 private:
  // As the first run has it.
  ScoredSubset open(const std::string& asked) const {
    ScoredSubset subset = subset_to_score(members_[0].run, *members_[0].model, asked);
    for (const Member& member : std::span(members_).subspan(1)) {
      subset.require_unseen_by(member.run, member.model->settings());
    }
    return subset;
  }

  ActionScores fused(const ScoredSubset& subset) {
    std::vector<std::pair<SampleLogits, double>> weighted;
    std::set<double> times;
    for (const Member& member : members_) {
      weighted.emplace_back(logits_of(member, subset, device_), member.weight);
      times.insert(weighted.back().first.tau_a);
    }
    tau_a_ = *times.begin();
    if (times.size() > 1) {
      warn("the runs differ in tau_a, so their ensemble has the least, ", tau_a_, " s");
    }
    return fuse_scores(weighted, subset.annotations.table);
  }

  Device device_;
  std::vector<Member> members_;
  double tau_a_ = 0;
};

}  // namespace

Status fuse(CommandLine& line) {
  std::vector<std::string> runs;
  Path annotations, out;
  std::string subset, levels;
  line.option("runs", runs, "RUN:WEIGHT", "Each run with its weight");
  line.annotations_option(annotations);
  line.option("--subset", subset, "NAME", "The subset [the first run's test_subset; test for a submission]");
  line.out_option(out, "Write an EPIC-Kitchens submission to this ZIP file");
  line.option("--sls", levels, "PT,TL,TD", "The supervision levels that an EPIC-100 submission declares");
  line.require({"runs"});
  line.parse();

  Ensemble ensemble(runs, annotations, line.device);
  line.print(out.empty() ? ensemble.score(subset) : ensemble.submit(subset, levels, out));
  return kSuccess;
}

}  // namespace fg::cli
