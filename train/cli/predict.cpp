#include "data/parse.h"
#include "data/stores/store.h"
#include "data/text/csv.h"
#include "train/cli/command_line.h"
#include "train/overlay/overlay.h"
#include "train/tasks/trained_model.h"

namespace fg::cli {
namespace {

// A folder stands for its videos or, if it has none, for its files of features.
std::vector<Path> inputs_of(const std::vector<std::string>& words) {
  std::vector<Path> inputs;
  for (const Path word : words) {
    std::vector<Path> paths = fs::is_directory(word) ? find_recordings(word) : std::vector{word};
    if (paths.empty()) paths = files_in(word, kStoreExtensions);
    if (paths.empty()) throw InputError(word, " holds no videos and no features");
    for (const Path& path : paths) {
      if (!fs::exists(path)) throw InputError(path, " does not exist");
      inputs.push_back(path);
    }
  }
  require_distinct_names(inputs);
  return inputs;
}

// That of detections is a spreadsheet that `train` and `score` read. A video with no detections has a row of
// its own.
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

Json records_for(const Feed& feed, LiveModel& live) {
  live.start(/*batch=*/32);
  Json records = Json::array();
  while (std::optional<Step> step = feed(/*skipped=*/false)) {
    for (const Json& record : live.push(std::move(*step))) records.push_back(record);
  }
  for (const Json& record : live.finish()) records.push_back(record);
  return records;
}

}  // namespace

Status predict(CommandLine& line) {
  Path run, out;
  std::vector<std::string> words;
  bool confident = false;
  line.run_option(run);
  line.option("inputs", words, "INPUT", "Videos, files of features, or folders of either");
  line.out_option(out, "A .json or .csv file, an .mp4 video, or labels: .eaf, .boris, .vtt or .srt");
  line.flag("--confident", confident, "Detection: report only from the threshold that training chose");
  line.backbone_option();
  line.set_option("Change a setting that needs no training");
  line.require({"inputs", "--out"});
  line.parse();

  const bool as_tool = has_extension(out, kToolExtensions);
  if (!as_tool && !has_extension(out, "json csv mp4")) {
    throw InputError("--out is ", in_quotes(out),
                     "; it must end in .json, .csv, .mp4, .eaf, .boris, .vtt or .srt");
  }
  const auto inputs = inputs_of(words);
  const auto overlay = has_extension(out, "mp4") ? std::optional(Overlay(inputs)) : std::nullopt;
  // A tool's file has no place for a score, so weak detections would look like the others.
  if (as_tool && read_model(RunFolder(run))->settings().detects()) confident = true;
  LiveModel live(RunFolder(run), line.assignments, confident, line.device);
  Feeds feeds(live.model(), line.device);

  Json results = Json::object();
  int64_t count = 0;
  Faults faults;
  Progress progress(std::ssize(inputs), "videos");
  for (const auto& input : inputs) {
    faults.attempt([&] {
      const Json records = records_for(feeds.of_file(input), live);
      append(results, video_name(recording_name(input))) = records;
      count += std::ssize(records);
    });
    progress.advance(1, "predicting");
  }
  faults.throw_if_any();

  const bool detections = live.model().settings().detects();
  if (overlay) {
    count = overlay->write(results.front(), live.model(), out);
  } else if (as_tool) {
    write_labels(out, as_labels(results, inputs));
  } else {
    write_file(out, [&](std::ostream& file) {
      if (has_extension(out, "csv")) return write_table(results, detections, file);
      file << dump(results_file(results)) << '\n';
    });
  }
  line.print({{"out", out.string()}, {"num_videos", inputs.size()}, {"num_records", count}},
             text("Wrote ", counted(count, detections ? "detection" : "prediction"), " for ",
                  counted(std::ssize(inputs), "video"), " to ", out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
