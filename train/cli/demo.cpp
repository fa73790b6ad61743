#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "data/json.h"
#include "data/synthetic.h"
#include "train/cli/commands.h"
#include "train/hat/training.h"
#include "train/progress.h"

namespace fg::cli {
namespace {

namespace fs = std::filesystem;

constexpr double kShownSeconds = 45, kShownScore = 0.5;
constexpr const char* kMarker = "SYNTHETIC.txt";  // it also tells that a folder is the demo's to write over

Path prepare_folder(const std::string& out) {
  std::string folder = out.empty() ? (fs::temp_directory_path() / "foregrad-demo-XXXXXX").string() : out;
  if (out.empty() && mkdtemp(folder.data()) == nullptr) {
    throw InputError("cannot make ", folder, ". Name a folder with --out.");
  }
  if (fs::exists(folder) &&
      (!fs::is_directory(folder) || (!fs::is_empty(folder) && !fs::exists(Path(folder) / kMarker)))) {
    throw InputError(folder, " holds files that are not an earlier demo's. Choose a new or empty folder.");
  }
  fs::create_directories(folder);
  write_file(Path(folder) / kMarker, [](std::ostream& file) {
    file << "`foregrad demo` made up these data. They come from no video.\n";
  });
  return folder;
}

// Two characters a second.
std::string timeline(const std::vector<Segment>& segments) {
  std::string line(static_cast<size_t>(2 * kShownSeconds), '.');
  const auto column = [&](double seconds) {
    return std::clamp<int64_t>(std::llround(2 * seconds), 0, std::ssize(line));
  };
  for (const auto& [start, end, label] : segments) {
    const std::string bar = label + std::string(line.size(), '=');
    std::copy_n(bar.begin(), std::max<int64_t>(column(end) - column(start), 0), line.begin() + column(start));
  }
  return line;
}

std::string comparison(const Video& video, const std::vector<Detection>& detections) {
  std::vector<Segment> shown;
  std::ostringstream list;
  for (const Detection& found : detections) {
    if (found.score < kShownScore || found.start >= kShownSeconds) continue;
    shown.push_back({found.start, found.end, found.label});
    list << "  at " << std::setw(4) << decimals(found.gentime.value_or(0), 1) << " s it reports "
         << std::setw(5) << found.label << " from " << std::setw(4) << decimals(found.start, 1) << " to "
         << std::setw(4) << decimals(found.end, 1) << " s, score " << decimals(found.score, 2) << '\n';
  }
  return text("The first ", kShownSeconds, " s of ", video.name,
              ", which HAT has not seen, with detections that score ", kShownScore, " or more:\n\n  truth  ",
              timeline(video.segments), "\n  found  ", timeline(shown), "\n\n", list.str());
}

}  // namespace

Status demo(const Arguments& arguments) {
  const Path folder = prepare_folder(arguments.out);
  std::cerr << "This demo trains HAT on synthetic data: made-up features with four actions hidden in noise.\n"
            << "Its scores show that the engine learns, and say nothing about real video.\n\n";
  write_synthetic_videos(folder, {.seed = static_cast<uint64_t>(arguments.seed.value_or(0))});
  hat::TrainingRequest request;
  request.run = folder / "run";
  request.annotations = folder / "annotations.json";
  request.features = folder / "features";
  request.assignments = assignments_with_seed(arguments);
  request.overwrite = true;
  request.device = arguments.device;
  const hat::Evaluation test = hat::start_training(request).test.value();

  const Video video = read_annotations(request.annotations).subset("test")[0];
  print(arguments,
        {{"synthetic", true},
         {"run", request.run.string()},
         {"annotations", request.annotations.string()},
         {"features", request.features.string()},
         {"test", test.to_json()}},
        text('\n', comparison(video, test.results[0].second), '\n', test.table(),
             "\nThe synthetic data and the run are in ", folder.string(),
             ". Your own data go the same way:\n  foregrad train hat --annotations ",
             request.annotations.string(), " --features ", request.features.string(), " --out my-run\n"));
  return kSuccess;
}

}  // namespace fg::cli
