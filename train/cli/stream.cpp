#include <atomic>
#include <ctime>
#include <future>
#include <iostream>
#include <utility>

#include "train/cli/command_line.h"
#include "train/tasks/trained_model.h"

namespace fg::cli {
namespace {

// How far a source that runs in real time would be ahead: each step adds the work that it took, and takes
// away the time that it covers.
class Lag {
 public:
  explicit Lag(double step_seconds) : step_seconds_(step_seconds) {}

  double seconds() const { return lag_; }

  void add(double work, bool skipped) {
    most_ = std::max(most_, lag_ + work);
    lag_ = std::max(lag_ + work - step_seconds_, 0.0);
    work_ += work;
    steps_ += 1;
    skipped_ += skipped ? 1 : 0;
    if (watch_.seconds() < next_report_) return;
    next_report_ = watch_.seconds() + 10;
    std::cerr << summary();
  }

  std::string summary() const {
    const auto steps = static_cast<double>(std::max<int64_t>(steps_, 1));
    return text(counted(steps_, "step"), " of ", decimals(1e3 * step_seconds_, 1), " ms took ",
                decimals(1e3 * work_ / steps, 2), " ms each; lag ", decimals(lag_, 3), " s now and ",
                decimals(most_, 3), " s at most; ", skipped_, " skipped\n");
  }

 private:
  Stopwatch watch_;
  double step_seconds_, lag_ = 0, most_ = 0, work_ = 0, next_report_ = 10;
  int64_t steps_ = 0, skipped_ = 0;
};

// Says on standard error when a source has stalled, and when it goes on. A read that waits cannot say so
// itself.
class StallWatch {
 public:
  StallWatch(const std::string& source, double seconds)
      : watcher_(std::async(std::launch::async, &StallWatch::watch, this, source, seconds,
                            closed_.get_future())) {}
  ~StallWatch() { closed_.set_value(); }

  // Call it before and after each read, so that the count is odd during one.
  void count() { ++count_; }

 private:
  void watch(const std::string& source, double seconds, const std::future<void>& closed) const {
    const auto is_open = [&] {
      return closed.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout;
    };
    while (is_open()) {
      const int64_t before = count_;
      const auto still_waits = [&] { return is_open() && before % 2 == 1 && count_ == before; };
      const Stopwatch waited;
      while (waited.seconds() < seconds && still_waits()) continue;
      if (!still_waits()) continue;
      warn(source, " has stalled: nothing came for ", as_duration(waited.seconds()),
           ". Still waiting; Ctrl-C stops.");
      while (still_waits()) continue;
      std::cerr << text("Waited ", as_duration(waited.seconds()), " for ", source, '\n');
    }
  }

  std::atomic<int64_t> count_ = 0;
  std::promise<void> closed_;
  std::future<void> watcher_;
};

// The time that this thread has computed for, which leaves out waiting for input.
double busy_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

Region size_of_raw_frames(const std::string& word) {
  Region size;
  Faults().attempt([&] { size = parse_frame_size(word); });  // whose message is about the setting
  if (!size.empty()) return size;
  throw InputError("--frames is ", in_quotes(word), "; it must be a size such as 640x480, with no side over ",
                   kMaxImageSide);
}

}  // namespace

Status stream(CommandLine& line) {
  constexpr double kStallSeconds = 5;
  Path run;
  std::string source, frame_size;
  bool input_is_video = false, confident = false;
  double max_lag = 2, frame_rate = 0;
  line.run_option(run);
  line.option("source", source, "FILE|URL|CAMERA|-",
              "A file, a URL, /dev/video0, or - for a row of features on each line");
  line.flag("--video", input_is_video, "Standard input is a video");
  line.option("--frames", frame_size, "WIDTHxHEIGHT", "Standard input is raw RGB frames of this size");
  line.option("--rate", frame_rate, "FPS", 0, 1e9, "How many of those frames make a second");
  line.exclude("--frames", {"--video"});
  line.option("--max-lag", max_lag, "SECONDS", 0, 1e9,
              "Skip steps while more than this behind [2 for a URL or camera; else never]");
  line.flag("--confident", confident, "Detection: report only from the threshold that training chose");
  line.backbone_option();
  line.set_option("Change a setting that needs no training");
  line.require({"source"});
  line.parse();

  if (line.has("--frames") != line.has("--rate") || (line.has("--frames") && source != "-")) {
    throw InputError("raw frames come from standard input, with their size and their rate: ",
                     "stream RUN - --frames 640x480 --rate 30");
  }
  LiveModel live(RunFolder(run), line.assignments, confident, line.device);
  const TrainingSettings& settings = live.model().settings();
  if (!settings.online()) {
    throw InputError(
        "postprocess=nms needs the whole video, so it cannot stream. Use `predict`, or a run with "
        "postprocess=osn.");
  }
  Feeds feeds(live.model(), line.device);
  std::ios::sync_with_stdio(false);
  VideoStream video(source);
  const bool is_video_stream = is_url_or_camera(source) || (source == "-" && input_is_video);
  const Feed feed = [&] {
    if (is_video_stream) return feeds.of_stream(video);
    if (line.has("--frames")) return feeds.of_rgb(std::cin, size_of_raw_frames(frame_size), frame_rate);
    return source == "-" ? feeds.of_text(std::cin) : feeds.of_file(source);
  }();
  const bool may_stall = is_video_stream || source == "-";
  StallWatch stalls(video.name(), may_stall ? kStallSeconds + 2 * settings.step_seconds : INFINITY);

  live.start(/*batch=*/1);
  const auto print = [&](const std::vector<Json>& records) {
    for (const Json& record : records) line.print(record, dump(record) + '\n');
  };
  Lag lag(settings.step_seconds);
  for (;;) {
    // A file or a pipe can wait, so it is skipped only on request.
    const bool lags = lag.seconds() > max_lag && (line.has("--max-lag") || video.is_live());
    const double before = busy_seconds();
    stalls.count();
    std::optional<Step> step;
    try {
      step = feed(/*skipped=*/lags);
    } catch (const Error&) {
      print(live.finish());  // what came before the fault is not lost
      throw;
    }
    stalls.count();
    if (!step) break;
    const bool skipped = std::exchange(video.lost_frames, false) || lags;
    const double reading = busy_seconds() - before;
    const Stopwatch watch;
    step->skipped = skipped;
    print(live.push(std::move(*step)));
    lag.add(reading + watch.seconds(), skipped);
  }
  print(live.finish());
  std::cerr << lag.summary();
  return kSuccess;
}

}  // namespace fg::cli
