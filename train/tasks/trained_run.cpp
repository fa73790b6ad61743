// The public class is the parts of `stream` in a row: frames become steps, and steps become records.
#include <cmath>
#include <utility>

#include "data/stores/features.h"
#include "train/foregrad_run.h"
#include "train/tasks/trained_model.h"

namespace fg {
namespace {

Record public_record(const Json& record) {
  if (record.contains("segment")) {
    return {.time = record.at("gentime"),
            .start = record["segment"][0],
            .end = record["segment"][1],
            .labels = {record["label"].get<std::string>()},
            .scores = {record["score"].get<double>()},
            .json = dump(record)};
  }
  const double start = rounded_seconds(record["time"].get<double>() + record["tau_a"].get<double>());
  return {.time = record["time"],
          .start = start,
          .end = start,
          .labels = record["labels"],
          .scores = record["scores"],
          .json = dump(record)};
}

void require_row(std::span<const float> row, int64_t width) {
  if (width == 0) throw InputError("push_row: this model reads frames. Use push_frame.");
  if (std::ssize(row) != width) {
    throw InputError("push_row: the row has ", counted(std::ssize(row), "value"), "; this model needs ",
                     width);
  }
  for (size_t column = 0; column < row.size(); ++column) {
    if (std::abs(row[column]) <= kMaxFeature) continue;
    throw InputError("push_row: column ", column, " is ", row[column], "; it must be a finite number below ",
                     kMaxFeature);
  }
}

}  // namespace

struct TrainedRun::State {
  enum class Phase { fresh, rows, frames, ended };

  State(const Path& folder, const RunOptions& options)
      : live(RunFolder(folder), options.set, options.confident, options.device),
        feeds(live.model(), options.device),
        frame_rate(options.frame_rate) {}

  void require_open(const char* call) const {
    if (phase == Phase::ended) {
      throw InputError(call, ": the video has ended. Call restart() to begin another.");
    }
  }

  std::vector<Json> push(Step step) {
    watch->add(step);
    return live.push(std::move(step));
  }

  LiveModel live;
  Feeds feeds;
  double frame_rate;

  // Of the present video.
  Phase phase = Phase::fresh;
  std::optional<InputWatch> watch;
  std::optional<RawFrames> frames;
};

TrainedRun::TrainedRun(const Path& folder, const RunOptions& options)
    : state_(std::make_unique<State>(folder, options)) {
  restart();
}

TrainedRun::TrainedRun(TrainedRun&&) noexcept = default;
TrainedRun& TrainedRun::operator=(TrainedRun&&) noexcept = default;
TrainedRun::~TrainedRun() = default;

bool TrainedRun::detects() const { return state_->live.model().settings().detects(); }
std::vector<std::string> TrainedRun::classes() const { return names_of(state_->live.model().classes); }
int64_t TrainedRun::row_width() const { return state_->feeds.width(); }
double TrainedRun::step_seconds() const { return state_->live.model().settings().step_seconds; }

void TrainedRun::restart() {
  state_->live.start(/*batch=*/1);
  state_->phase = State::Phase::fresh;
  state_->watch = state_->feeds.watch("the input");
  state_->frames.reset();

  // A backbone loads now, and so the first frame does not wait for it.
  if (state_->frame_rate != 0) state_->frames = state_->feeds.raw_frames(state_->frame_rate);
}

std::vector<Record> TrainedRun::push_row(std::span<const float> row) {
  state_->require_open("push_row");
  if (state_->phase == State::Phase::frames) {
    throw InputError("push_row: this video began with frames, so it must go on with frames");
  }
  require_row(row, row_width());
  state_->feeds.require_no_crop();
  state_->phase = State::Phase::rows;
  return transformed(state_->push({std::vector(row.begin(), row.end())}), public_record);
}

std::vector<Record> TrainedRun::push_frame(std::span<const uint8_t> rgb, int64_t width, int64_t height) {
  state_->require_open("push_frame");
  if (state_->phase == State::Phase::rows) {
    throw InputError("push_frame: this video began with rows, so it must go on with rows");
  }
  if (!state_->frames) {
    throw InputError("push_frame: say how many frames make a second, with RunOptions::frame_rate");
  }
  with_place("push_frame", [&] { state_->frames->add({height, width, {rgb.begin(), rgb.end()}}); });
  state_->phase = State::Phase::frames;

  std::vector<Record> records;
  while (std::optional<Step> step = state_->frames->next(/*skipped=*/false)) {
    for (const Json& record : state_->push(std::move(*step))) records.push_back(public_record(record));
  }
  return records;
}

std::vector<Record> TrainedRun::finish() {
  state_->require_open("finish");
  state_->phase = State::Phase::ended;
  state_->watch->finish();
  return transformed(state_->live.finish(), public_record);
}

}  // namespace fg
