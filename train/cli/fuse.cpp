#include "data/parse.h"
#include "data/stores/zip.h"
#include "train/anticipation/metrics.h"
#include "train/anticipation/submission.h"
#include "train/cli/commands.h"
#include "train/sgear/predictor.h"

namespace fg::cli {
namespace {

struct Member {
  RunFolder run;
  double weight;
  sgear::RunConfig config;
};

Member read_member(const std::string& word) {
  const size_t colon = std::filesystem::is_directory(word) ? std::string::npos : word.rfind(':');
  const double weight = colon == std::string::npos ? 1 : parse_number(word.substr(colon + 1)).value_or(-1);
  if (weight < 0 || weight > 1e6) {
    throw InputError(in_quotes(word), " must be RUN:WEIGHT, with a weight from 0 to 1000000 such as 1.5");
  }
  const RunFolder run(word.substr(0, colon));
  Member member{run, weight, sgear::RunConfig::read(run)};
  if (!run.finished()) throw InputError(run.path().string(), " is unfinished. ", run.how_to_finish());
  return member;
}

// Those that the run saved, or else new ones from its own data.
SampleLogits logits_of(const Member& member, const Annotations& annotations, const std::string& subset,
                       Device device) {
  const std::vector<Video> videos = annotations.subset(subset);
  const Path file = member.run.logits(videos[0].subset);
  const std::string advice =
      text("foregrad eval ", member.run.path().string(), " --subset ", subset, " --save-logits");
  if (!std::filesystem::exists(file)) {
    if (!std::filesystem::exists(member.config.data.media())) {
      throw InputError(file.string(), " does not exist, and nor do the run's data, ",
                       member.config.data.media().string(), ". Make it with: ", advice);
    }
    sgear::TrainedModel model = sgear::TrainedModel::load(member.run, member.config, device);
    return sgear::OpenSubset(model, annotations, subset, device)
        .predictor.logits(member.config.settings.tau_a);
  }
  SampleLogits logits = SampleLogits::read(file, std::ssize(annotations.table));
  std::map<std::string, double> starts;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) starts[segment.id] = segment.start;
  }
  for (const auto& [id, start] : logits.samples) {
    if (!starts.contains(id) || std::abs(starts[id] - start) <= 1.0 / 30) {
      continue;  // RULSTM rounds EPIC's times
    }
    throw InputError(file.string(), " was made for other annotations: its sample ", in_quotes(id),
                     " starts at ", start, " s, not ", starts[id], " s. Make it again with: ", advice);
  }
  return logits;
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
      "data. "
      "Give them as in --sls 1,4,4, which were those of S-GEAR's authors.");
}

class Ensemble {
 public:
  explicit Ensemble(const Arguments& arguments) : arguments_(arguments) {
    for (const std::string& word : arguments.inputs) {
      members_.push_back(read_member(word));
      sgear::require_same_classes(members_[0].config.classes, members_[0].run.path(),
                                  members_.back().config.classes, members_.back().run.path());
    }
    members_[0].config.move_data({arguments.annotations});
    annotations_ = sgear::annotations_for(members_[0].config, members_[0].run.path());
  }

  void score() {
    const std::string subset = subset_to_score(arguments_.subset, members_[0].config.settings.test_subset);
    if (!has_labels(annotations_.subset(subset))) {
      throw InputError("subset ", in_quotes(subset),
                       " has no labels to score. With --out FILE.zip, fuse writes a submission for it.");
    }
    const ActionScores scores = fused(subset);
    Json object = score_anticipation(scores, annotations_, subset, tau_a_);
    std::set<std::string> skipped;
    for (const Member& member : members_) {
      object["runs"].push_back({{"run", member.run.path().string()}, {"weight", member.weight}});
      if (member.config.settings.keep_epoch == "best_test") object["keep_epoch"] = "best_test";
      skipped.insert(member.config.skipped.begin(), member.config.skipped.end());
    }
    object["skipped_stages"] = skipped;
    print(arguments_, object, anticipation_table(object));
  }

  // EPIC-55 has two test sets, and EPIC-100 one.
  void submit() {
    if (annotations_.table[0].verb < 0) {
      throw InputError("a submission needs verbs and nouns, which ", annotations_.path.string(), " lacks");
    }
    const bool epic55 = std::any_of(annotations_.videos.begin(), annotations_.videos.end(),
                                    [](const Video& video) { return video.subset == "test_seen"; });
    std::map<std::string, std::string> subsets = {{"test.json",
                                                   arguments_.subset.empty() ? "test" : arguments_.subset}},
                                       files;
    if (epic55) subsets = {{"seen.json", "test_seen"}, {"unseen.json", "test_unseen"}};
    const std::vector<int64_t> levels = epic55 ? std::vector<int64_t>() : supervision_levels(arguments_.sls);
    int64_t samples = 0, dropped = 0;
    for (const auto& [name, subset] : subsets) {
      const ActionScores scores = fused(subset);
      const std::vector<Video> videos = annotations_.subset(subset);
      files[name] = submission_file(scores, annotations_.table, videos, levels);
      for (const Video& video : videos) {
        for (const Segment& segment : video.segments) {
          ++(scores.rows.contains(segment.id) ? samples : dropped);
        }
      }
    }
    write_zip(arguments_.out, files);
    print(arguments_,
          {{"submission", arguments_.out},
           {"tau_a", tau_a_},
           {"num_samples", samples},
           {"num_dropped", dropped}},
          text("Wrote ", arguments_.out, ": scores for ", counted(samples, "sample"), ", and zeros for ",
               dropped, " with nothing to observe.\n"));
  }

 private:
  ActionScores fused(const std::string& subset) {
    std::vector<std::pair<SampleLogits, double>> weighted;
    std::set<double> times;
    for (const Member& member : members_) {
      times.insert(
          weighted.emplace_back(logits_of(member, annotations_, subset, arguments_.device), member.weight)
              .first.tau_a);
    }
    tau_a_ = *times.begin();
    if (times.size() > 1) {
      warn(text("the runs differ in tau_a, so their ensemble has the least, ", tau_a_, " s"));
    }
    return fuse_scores(weighted, annotations_.table);
  }

  const Arguments& arguments_;
  std::vector<Member> members_;
  Annotations annotations_;
  double tau_a_ = 0;
};

}  // namespace

Status fuse(const Arguments& arguments) {
  require_free_output(arguments);
  Ensemble ensemble(arguments);
  arguments.out.empty() ? ensemble.score() : ensemble.submit();
  return kSuccess;
}

}  // namespace fg::cli
