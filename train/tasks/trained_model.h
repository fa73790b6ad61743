// What the commands do with a trained model.
#pragma once

#include <istream>
#include "data/stores/standardizer.h"
#include "train/inputs/extractor.h"
#include "train/inputs/subsets.h"
#include "train/model.h"
#include "train/tasks/detection_metrics.h"

namespace fg {

// A trained model on a subset of its data, scored as its task is.

// Applies --set to a trained model. Throws InputError on any key but these and its inference_keys.
void change_settings(Model& model, const std::vector<std::string>& assignments,
                     std::vector<std::string> keys);

// `asked`, or else the run's test subset. Throws InputError if it contradicts the model's classes.
ScoredSubset subset_to_score(const RunFolder& run, Model& model, const std::string& asked);

// Loads the model's weights, and opens its input. Throws InputError if that is unlike what it was trained on.
Dataset load_and_open(const RunFolder& run, Model& model, const ScoredSubset& subset, Device device);
void require_trained_units(Model& model, const Dataset& data);

struct Evaluation {
  void write(const Path& file) const;  // the detections, or the logits

  Printout scores;
  Results detections = {};
  SampleLogits logits = {};
};

Evaluation evaluate(Model& model, const Dataset& data, const Annotations& annotations,
                    const std::string& subset);

// The one score by which training compares epochs.
double rating_of(Model& model, const Dataset& data, const Annotations& annotations);

// The scores of anticipation, with how the model was trained.
Json score_logits(Model& model, const SampleLogits& logits, const Annotations& annotations,
                  const std::string& subset);

// Sentences on how a detector's scores were made.
std::string detection_method(const TrainingSettings& settings);

// A run as `predict`, `stream` and TrainedRun use it: steps go in, and JSON records come out.
class LiveModel {
 public:
  // A detector that is `confident` reports only from its thresholds up.
  LiveModel(const RunFolder& run, const std::vector<std::string>& assignments, bool confident, Device device);

  Model& model() const { return *model_; }

  // Begins a video. It answers after every `batch` steps. Larger batches are faster, and give the same
  // records.
  void start(int64_t batch);

  std::vector<Json> push(Step step);
  std::vector<Json> finish();

 private:
  std::vector<Json> records_of(const Answers& answers) const;

  std::unique_ptr<Model> model_;
  std::unique_ptr<Streamer> streamer_;
  bool confident_ = false;
};

// One HTML page that needs no network. It embeds its data, and links to the videos.

// `asked` is a subset, or empty for the run's test subset.
// `moved` overrides where the run's data are. For a model of features, its videos are only for playing.
// Returns the comparison with the baseline.
Printout write_report(const RunFolder& run, const DataPlaces& moved, const std::string& asked,
                      const Path& out, Device device);

// The steps of one input, in the form that a model reads.

// The next step, or nothing at the end. It may save work on a step that is `skipped`.
using Feed = std::function<std::optional<Step>(bool skipped)>;

// Says once if the rows of an input are unlike those of training, or in other units.
class InputWatch {
 public:
  InputWatch(std::string name, UnitCheck units, Likeness likeness)
      : name_(std::move(name)), units_(std::move(units)), likeness_(std::move(likeness)) {}

  void add(const Step& step);
  void finish();

 private:
  void remark_on_likeness();

  std::string name_;
  UnitCheck units_;
  Likeness likeness_;
  int64_t rows_ = 0;
};

// How the frames of one video become steps.
struct FrameSteps {
  double rate;   // of the frames that it takes
  int64_t side;  // of the square to which they must be squeezed, or 0

  // Gives a step after the last of its frames.
  std::function<std::optional<Step>(Image frame, bool skipped)> add;
};

// A video that is handed over frame by frame, at its own rate and size.
class RawFrames {
 public:
  RawFrames(const TrainingSettings& settings, FrameSteps steps, double rate);

  // After each frame, call next() until it gives nothing. A bad frame throws InputError, and is not taken.
  void add(Image frame);
  std::optional<Step> next(bool skipped);

 private:
  const TrainingSettings* settings_;
  FrameSteps steps_;
  Recording video_;  // so far
  Image latest_;
  int64_t taken_ = 0;  // at the rate of steps_
};

class Feeds {
 public:
  Feeds(Model& model, Device device);

  Feed of_file(const Path& path);        // features, a video, or a folder of frames
  Feed of_stream(VideoStream& stream);   // which must outlive the feed
  Feed of_text(std::istream& in) const;  // a row of numbers on each line

  Feed of_rgb(std::istream& in, const Region& size, double rate);  // frames, with three bytes for each pixel

  // The parts of a feed, for a caller that is handed its input.
  int64_t width() const { return width_; }
  void require_no_crop() const;  // for rows
  RawFrames raw_frames(double rate) { return {settings_, frame_steps(), rate}; }
  InputWatch watch(const std::string& name) const { return {name, units_, likeness_}; }

 private:
  FrameSteps frame_steps();
  template <class VideoSource>
  Feed of_video(const VideoSource& source);

  const TrainingSettings& settings_;
  int64_t width_;  // of a row; 0 if the model reads frames
  UnitCheck units_;
  Likeness likeness_;
  Device device_;
  std::optional<Extractor> extractor_;
};

}  // namespace fg
