// A model's records, drawn on the video that they came from: captions on the picture, and a timeline under
// it. We write the drawing as subtitles in the ASS format, and ffmpeg's filter `ass` draws them. So a label
// never enters a command line, and thousands of records need no more filters than one.
#pragma once

#include "data/json.h"
#include "data/video/recording.h"

namespace fg {

class Model;

// What is shown from `start` to `end`.
struct Caption : Segment {
  double score;
  std::string before, after;  // the words around the label
};

// A detection is shown while it lasts, and a prediction until the next. They are cut to the video's
// `duration`. Detections under the run's thresholds are left out, since they would bury the rest.
std::vector<Caption> captions_of(const Json& records, Model& model, double duration);

// In pixels, and all even. The picture is in the middle of a stage, and the timeline's panel is under that.
struct Canvas {
  Canvas(double shown_width, double shown_height);

  int64_t picture_width, picture_height;
  int64_t width, stage_height;
  int64_t line;  // the height of a line of text
};

struct Drawing {
  // `classes` give the lanes their order and their colours.
  Drawing(const Canvas& canvas, const std::vector<Caption>& captions, const std::vector<std::string>& classes,
          double duration, double frame_rate);

  int64_t panel_height;
  std::string still;   // a script for the panel alone, which is drawn once
  std::string moving;  // one for the whole canvas, with the captions and the play head
};

// A private file that lasts as long as this object.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::function<void(std::ostream&)>& write);
  TemporaryFile(TemporaryFile&&) = delete;
  ~TemporaryFile();

  const Path& path() const { return path_; }

 private:
  Path path_;
  Leftover leftover_;
};

class Overlay {
 public:
  // Throws InputError unless `inputs` are one video file, and this ffmpeg can draw on it.
  explicit Overlay(const std::vector<Path>& inputs);

  // Writes an MP4 file, and returns how many of the records it shows.
  int64_t write(const Json& records, Model& model, const Path& out) const;

 private:
  double duration() const { return static_cast<double>(video_.frames) / video_.rate; }
  double frame_rate() const;
  Canvas canvas() const;
  std::string filters(int64_t panel_height, const Path& still, const Path& moving) const;
  std::string run_ffmpeg(const Drawing& drawing, const std::vector<std::string>& output) const;

  Recording video_;
  double sound_lead_ = 0;  // the seconds of sound before the model's time 0
};

}  // namespace fg
