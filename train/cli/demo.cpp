#include <unistd.h>

#include <iomanip>
#include <iostream>

#include "train/cli/training_options.h"
#include "train/overlay/overlay.h"
#include "train/run/training.h"
#include "train/tasks/trained_model.h"

namespace fg::cli {
namespace {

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
  for (const auto& [start, end, label, id] : segments) {
    const std::string bar = label + std::string(line.size(), '=');
    std::copy_n(bar.begin(), std::max<int64_t>(column(end) - column(start), 0), line.begin() + column(start));
  }
  return line;
}

std::string comparison(const ModelKind& kind, const Video& video, const std::vector<Detection>& detections) {
  std::vector<Segment> shown;
  std::ostringstream list;
  for (const Detection& found : detections) {
    if (found.score < kShownScore || found.start >= kShownSeconds) continue;
    shown.push_back({found.start, found.end, found.label});
    list << "  at " << std::setw(4) << decimals(found.gentime.value_or(0), 1) << " s it reports "
         << std::setw(5) << found.label << " from " << std::setw(4) << decimals(found.start, 1) << " to "
         << std::setw(4) << decimals(found.end, 1) << " s, score " << decimals(found.score, 2) << '\n';
  }
  return text("The first ", kShownSeconds, " s of ", video.name, ", which ", kind.title,
              " has not seen, with detections that score ", kShownScore, " or more:\n\n  truth  ",
              timeline(video.segments), "\n  found  ", timeline(shown), "\n\n", list.str());
}

// What the model expected of each action in the same stretch, before it began.
std::string forecasts(const ModelKind& kind, const Video& video, const SampleLogits& saved,
                      const std::vector<ActionClass>& classes) {
  const Tensor probabilities = softmax(saved.logits);
  const std::vector<double> best = top_k(probabilities, 1).values();
  std::ostringstream list;
  list << "What " << kind.title << " expects in the same stretch, " << saved.tau_a
       << " s before each action starts:\n\n";
  for (const Segment& segment : video.segments) {
    for (int64_t i = 0; i < std::ssize(best) && segment.start < kShownSeconds; ++i) {
      if (saved.samples[i].id != segment.id) continue;
      const int64_t k = std::llround(best[i]);
      list << "  at " << std::setw(4) << decimals(segment.start - saved.tau_a, 1) << " s it expects "
           << std::setw(5) << classes[k].name << " (" << std::setw(3)
           << decimals(100 * probabilities.data<float>()[i * std::ssize(classes) + k], 0)
           << "%), and next comes " << segment.label << '\n';
    }
  }
  return list.str();
}

// The data come from no video, so this makes one of the features themselves. Each is a line of cells, from
// blue to orange by its value, and the latest step comes in at the right. The format is YUV4MPEG2.
void write_film(const Array& features, double step_seconds, std::ostream& file) {
  constexpr int64_t kCell = 6, kSteps = 56;  // pixels, and steps in view
  const int64_t width = kCell * kSteps, height = kCell * features.cols();
  const Tensor values = features.to_tensor();
  file << "YUV4MPEG2 W" << width << " H" << height << " F" << std::llround(1 / step_seconds) << ":1 C444\n";
  for (int64_t now = 0; now < std::llround(kShownSeconds / step_seconds); ++now) {
    std::string planes;
    for (const double gain : {22, -14, 10}) {  // of brightness, blue and red
      for (int64_t pixel = 0; pixel < width * height; ++pixel) {
        const int64_t step = now + 1 - kSteps + pixel % width / kCell, feature = pixel / width / kCell;
        const double x = step < 0 ? 0 : values.data<float>()[step * features.cols() + feature];
        planes += static_cast<char>(std::lround(128 + gain * std::clamp(x, -4.0, 4.0)));
      }
    }
    file << "FRAME\n" << planes;
  }
}

// Returns a line for the user. The demo does not need ffmpeg, and goes on without it.
std::string draw_detections(const RunFolder& run, const Path& features, const std::vector<Detection>& found,
                            const Path& out) {
  const std::unique_ptr<Model> model = read_model(run);
  const TemporaryFile film(
      [&](std::ostream& file) { write_film(read_npy(features), model->settings().step_seconds, file); });
  try {
    require_ffmpeg(out);
    Overlay({film.path()}).write(transformed(found, record_of), *model, out);
  } catch (const Error& error) {
    return text("There is no video of the detections: ", error.what());
  }
  return text("Watch the detections on a film of the features: ", out);
}

const ModelKind& first_model_for(const std::string& task) {
  return *std::ranges::find_if(models(),
                               [&](const ModelKind& kind) { return kind.make()->settings().task == task; });
}

}  // namespace

Status demo(CommandLine& line) {
  std::string out;
  line.option("--out", out, "DIR", "Keep the data and the runs here");
  line.parse();

  const Path folder = prepare_folder(out);
  std::cerr
      << "This demo trains on synthetic data: made-up features with four actions hidden in noise, mostly in\n"
      << "one order. Its scores show that the engine learns, and say nothing about real video.\n\n";
  write_synthetic_videos(folder, {.seed = static_cast<uint64_t>(line.seed.value_or(0))});
  const ModelKind &detector = first_model_for(kDetection), &forecaster = first_model_for(kAnticipation);
  const RunFolder detection_run(folder / detector.name), anticipation_run(folder / forecaster.name);
  TrainingRequest request;
  request.data.annotations = folder / "annotations.json";
  request.data.features = folder / "features";
  request.assignments = line.assignments_with_seed();
  request.overwrite = true;
  request.device = line.device;
  request.run = detection_run.path();
  const TrainingOutcome detection = fg::train(detector, request);
  if (!detection.finished) return status_of_training();
  std::cerr << '\n';
  request.run = anticipation_run.path();
  TrainingOutcome anticipation = fg::train(forecaster, request);
  if (!anticipation.finished) return status_of_training();
  anticipation.test.object.erase("skipped_stages");
  for (const RunFolder& run : {detection_run, anticipation_run}) {
    write_report(run, {}, "", run.report(), line.device);
  }

  const Annotations annotations = read_labels(request.data.annotations);
  const Video video = annotations.subset("test")[0];
  const std::vector<Detection> found = read_results(detection_run.predictions())[0].second;
  const std::string film = draw_detections(detection_run, request.data.features / (video.name + ".npy"),
                                           found, folder / "found.mp4");
  line.print(
      {{"synthetic", true},
       {"annotations", request.data.annotations.string()},
       {"features", request.data.features.string()},
       {detector.name, {{"run", detection_run.path().string()}, {"test", detection.test.object}}},
       {forecaster.name, {{"run", anticipation_run.path().string()}, {"test", anticipation.test.object}}}},
      text('\n', comparison(detector, video, found), '\n', detection.test.lines, '\n',
           forecasts(forecaster, video,
                     SampleLogits::read(anticipation_run.logits("test"), std::ssize(annotations.table)),
                     annotations.table),
           '\n', anticipation_table(anticipation.test.object),
           "\nOpen the reports in a browser: ", detection_run.report(), " and ", anticipation_run.report(),
           '\n', film, "\nYour own data go the same way, with any of ", model_names(), ":\n  foregrad train ",
           detector.name, " --annotations ", request.data.annotations, " --features ", request.data.features,
           " --out my-run\n"));
  return kSuccess;
}

}  // namespace fg::cli
