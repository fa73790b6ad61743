#include "data/labels/activitynet.h"
#include "data/stores/store.h"
#include "data/text/csv.h"
#include "data/text/names.h"
#include "train/cli/commands.h"
#include "train/inputs/feeds.h"
#include "train/run/progress.h"

namespace fg::cli {
namespace {

// By name. A folder stands for its videos or, if it has none, for its files of features.
std::vector<std::pair<std::string, Path>> inputs_of(const std::vector<std::string>& words) {
  std::vector<std::pair<std::string, Path>> inputs;
  std::map<std::string, Path> seen;
  for (const Path word : words) {
    std::vector<Path> paths = std::filesystem::is_directory(word) ? find_recordings(word) : std::vector{word};
    if (paths.empty()) paths = files_in(word, kStoreExtensions);
    if (paths.empty()) throw InputError(word.string(), " holds no videos and no features");
    for (const Path& path : paths) {
      if (!std::filesystem::exists(path)) throw InputError(path.string(), " does not exist");
      const std::string name = video_name(recording_name(path));
      const auto [first, is_new] = seen.emplace(video_key(name), path);
      if (!is_new) {
        throw InputError(first->second.string(), " and ", path.string(), " have one name, ", in_quotes(name),
                         ". Predict them apart.");
      }
      inputs.emplace_back(name, path);
    }
  }
  return inputs;
}

// HAT's is a spreadsheet that `train` and `score` read. A video with no detections has a row of its own.
void write_table(const Json& results, bool detections, std::ostream& out) {
  out << (detections ? "video,start,end,label,score,gentime" : "video,time,tau_a");
  for (int i = 1; i <= 5 && !detections; ++i) out << ",label_" << i << ",score_" << i;
  out << '\n';
  for (const auto& [video, records] : results.items()) {
    if (records.empty()) out << csv_cell(video) << ",,,,,\n";
    for (const Json& record : records) {
      out << csv_cell(video) << ',';
      if (detections) {
        out << dump(record["segment"][0]) << ',' << dump(record["segment"][1]) << ','
            << csv_cell(record["label"]) << ',' << dump(record["score"]) << ',' << dump(record["gentime"]);
      } else {
        out << dump(record["time"]) << ',' << dump(record["tau_a"]);
        for (size_t i = 0; i < 5; ++i) {
          out << (i < record["labels"].size()
                      ? text(',', csv_cell(record["labels"][i]), ',', dump(record["scores"][i]))
                      : ",,");
        }
      }
      out << '\n';
    }
  }
}

}  // namespace

Status predict(const Arguments& arguments) {
  constexpr int64_t kBatch = 32;
  require_free_output(arguments);
  if (!has_extension(arguments.out, "json csv")) {
    throw InputError("--out is ", in_quotes(arguments.out), "; it must end in .json or .csv");
  }
  allow_only(arguments, live_keys());
  const auto inputs = inputs_of(arguments.inputs);
  const LiveModel model = load_live_model(RunFolder(arguments.subject), arguments.assignments,
                                          arguments.confident, arguments.device);
  Feeds feeds(model, arguments.device);

  Json results = Json::object();
  int64_t count = 0;
  Faults faults;
  Progress progress(std::ssize(inputs), "videos");
  for (const auto& input : inputs) {
    faults.attempt([&] {
      const Feed feed = feeds.of_file(input.second);
      const auto listener = model.listen(kBatch);
      Json& records = append(results, input.first) = Json::array();
      for (bool more = true; more;) {
        auto step = feed(/*hurry=*/false);
        more = step.has_value();
        for (Json& record : more ? listener->hear(std::move(*step), /*skipped=*/false) : listener->finish()) {
          records.push_back(std::move(record));
        }
      }
      count += std::ssize(records);
    });
    progress.advance(1, "predicting");
  }
  faults.throw_if_any();

  const bool detections = model.name == "hat";
  write_file(arguments.out, [&](std::ostream& out) {
    has_extension(arguments.out, "csv") ? write_table(results, detections, out)
                                        : void(out << dump(results_file(results)) << '\n');
  });
  print(arguments, {{"out", arguments.out}, {"num_videos", inputs.size()}, {"num_records", count}},
        text("Wrote ", counted(count, detections ? "detection" : "prediction"), " for ",
             counted(std::ssize(inputs), "video"), " to ", arguments.out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
