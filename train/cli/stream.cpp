#include <ctime>
#include <iostream>
#include <utility>

#include "train/cli/commands.h"
#include "train/inputs/feeds.h"
#include "train/inputs/stall_watch.h"
#include "train/run/progress.h"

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

// The time that this thread has computed for, which leaves out waiting for input.
double busy_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Status stream(const Arguments& arguments) {
  constexpr double kLiveMaxLag = 2, kStallSeconds = 5;
  allow_only(arguments, live_keys());
  const std::string& source = arguments.inputs.at(0);
  const LiveModel model = load_live_model(RunFolder(arguments.subject), arguments.assignments,
                                          arguments.confident, arguments.device);
  if (!model.online) {
    throw InputError(
        "postprocess=nms needs the whole video, so it cannot stream. Use `predict`, or a run with "
        "postprocess=osn.");
  }
  Feeds feeds(model, arguments.device);
  std::ios::sync_with_stdio(false);
  VideoStream video(source);
  const bool is_video_stream = is_url_or_camera(source) || (source == "-" && arguments.video);
  const Feed feed = is_video_stream ? feeds.of_stream(video)
                    : source == "-" ? feeds.of_text(std::cin)
                                    : feeds.of_file(source);
  const bool may_stall = is_video_stream || source == "-";
  StallWatch stalls(video.name(), may_stall ? kStallSeconds + 2 * model.settings.step_seconds : 0);

  const auto listener = model.listen(/*batch=*/1);
  Lag lag(model.settings.step_seconds);
  for (;;) {
    // A file or a pipe can wait, so it is skipped only on request.
    const bool lags =
        lag.seconds() > arguments.max_lag.value_or(kLiveMaxLag) && (arguments.max_lag || video.is_live());
    const double before = busy_seconds();
    stalls.begin_waiting();
    auto step = feed(/*hurry=*/lags);
    stalls.end_waiting();
    if (!step) break;
    const bool skipped = std::exchange(video.lost_frames, false) || lags;
    const double reading = busy_seconds() - before;
    const Stopwatch watch;
    for (const Json& record : listener->hear(std::move(*step), skipped)) {
      print(arguments, record, dump(record) + '\n');
    }
    lag.add(reading + watch.seconds(), skipped);
  }
  std::cerr << lag.summary();
  return kSuccess;
}

}  // namespace fg::cli
