#include "train/tasks/trained_model.h"

#include "data/parse.h"
#include "data/stores/features.h"
#include "data/stores/store.h"

namespace fg {
namespace {

// No score comes of these rows, and the model's answer to any numbers may be asked for. So it says once that
// they are unlike those of training, and goes on.
void remark_on_units(UnitCheck& units, const std::string& place, bool has_ended) {
  try {
    has_ended ? units.require_same_units(place) : units.require_within_limits(place);
  } catch (const InputError& error) {
    warn(error.what());
    units = UnitCheck(Standardizer());
  }
}

std::vector<std::string> cells_of_line(std::string line) {
  std::ranges::replace_if(
      line, [](char letter) { return letter == ';' || letter == '\t'; }, ',');
  return split_at(line, line.find(',') == std::string::npos ? ' ' : ',');
}

bool are_headings(const std::vector<std::string>& cells) {
  if (cells.size() > 2 && numbers_the_columns(cells)) return true;
  const std::string first = folded(cells[0]);
  if (first.empty()) return true;
  return std::islower(static_cast<unsigned char>(first[0])) != 0 && first != "nan" &&
         !first.starts_with("inf");
}

Feed watched(Feed feed, InputWatch watch) {
  return [feed = std::move(feed), watch = std::move(watch)](bool skipped) mutable {
    std::optional<Step> step = feed(skipped);
    step ? watch.add(*step) : watch.finish();
    return step;
  };
}

}  // namespace

void InputWatch::add(const Step& step) {
  constexpr int64_t kRowsPerCheck = 64;
  if (step.row.empty()) return;
  units_.add(step.row);
  if (++rows_ % kRowsPerCheck == 0) remark_on_units(units_, name_, /*has_ended=*/false);
  likeness_.add(step.row);
  remark_on_likeness();
}

void InputWatch::finish() {
  remark_on_units(units_, name_, /*has_ended=*/true);
  likeness_.finish();
  remark_on_likeness();
}

void InputWatch::remark_on_likeness() {
  if (!likeness_.is_unlike()) return;
  warn_of_unlike_features(name_);
  likeness_ = {};
}

// What our own extractor makes is in the right units, however unlike the training videos it looks.
Feeds::Feeds(Model& model, Device device)
    : settings_(model.settings()),
      width_(settings_.reads_frames() ? 0 : settings_.width()),
      units_(settings_.extractor == "none" ? model.standardizer : Standardizer()),
      likeness_(model.likeness),
      device_(device) {}

void Feeds::require_no_crop() const {
  if (settings_.was_asked("crop")) throw InputError("crop has no effect on rows of features");
}

FrameSteps Feeds::frame_steps() {
  if (settings_.window_seconds > 0 && (width_ == 0 || settings_.extractor != "none")) {
    throw InputError("window_seconds is for features that another tool made, not for video. Leave it out.");
  }
  if (width_ == 0) {
    return {1 / settings_.step_seconds, 0, [](Image frame, bool) { return Step{{}, std::move(frame)}; }};
  }
  if (settings_.extractor == "none") {
    throw InputError(
        "this run was trained on features that foregrad did not extract, so it cannot read video. Give it "
        "features, ",
        width_, " wide.");
  }
  if (!extractor_) extractor_.emplace(settings_, device_);
  if (extractor_->width() != width_) {
    throw InputError("the extractor ", in_quotes(settings_.extractor), " gives ", extractor_->width(),
                     " features; this model needs ", width_);
  }
  const auto add = [row_after = extractor_->rows()](const Image& frame, bool skipped) {
    auto row = row_after(frame, skipped);
    return row ? std::optional(Step{std::move(*row)}) : std::nullopt;
  };
  return {extractor_->frame_rate(), extractor_->image_size(), add};
}

template <class VideoSource>
Feed Feeds::of_video(const VideoSource& source) {
  const FrameSteps steps = frame_steps();
  FrameReader frames(source, steps.rate, steps.side);
  return [steps, frames](bool skipped) mutable -> std::optional<Step> {
    while (std::optional<Image> frame = frames.next()) {
      if (std::optional<Step> step = steps.add(std::move(*frame), skipped)) return step;
    }
    return {};
  };
}

Feed Feeds::of_rgb(std::istream& in, const Region& size, double rate) {
  const Feed feed = [&in, size, frames = raw_frames(rate)](bool skipped) mutable -> std::optional<Step> {
    for (;;) {
      if (std::optional<Step> step = frames.next(skipped)) return step;
      Image frame{size.height, size.width, std::vector<uint8_t>(3 * size.height * size.width)};
      in.read(reinterpret_cast<char*>(frame.rgb.data()), std::ssize(frame.rgb));
      if (in.gcount() == 0) return {};
      if (!in) {
        throw InputError("standard input ends within a frame, after ", in.gcount(), " of its ",
                         frame.rgb.size(), " bytes. Are the frames ", size.width, 'x', size.height,
                         ", with three bytes a pixel?");
      }
      frames.add(std::move(frame));
    }
  };
  return watched(feed, watch("standard input"));
}

Feed Feeds::of_stream(VideoStream& stream) {
  stream.framing = framing_of(settings_);
  return watched(of_video(&stream), watch(stream.name()));
}

Feed Feeds::of_file(const Path& path) {
  if (!std::filesystem::exists(path)) throw InputError(path.string(), " does not exist");
  if (std::filesystem::is_directory(path) || !has_extension(path, kStoreExtensions)) {
    Recording recording = open_recording(path);
    if (recording.rate == 0) {
      recording.rate =
          settings_.folder_rate > 0 || width_ > 0 ? settings_.folder_rate : 1 / settings_.step_seconds;
    }
    frame_recordings({&recording, 1}, settings_);
    return watched(of_video(recording), watch(path));
  }
  if (width_ == 0) throw InputError(path.string(), " holds features, and this model reads video");
  if (settings_.was_asked("crop")) throw InputError("crop has no effect on the features in ", path.string());
  const Path file = std::filesystem::canonical(path);
  const ExtractionFolder folder(file.parent_path());
  folder.require_made_as(settings_);
  folder.require_no_replaced_video({file});
  const Array rows = open_feature_file(path, width_, settings_.crop_axis);
  if (rows.cols() != width_) {
    throw InputError(path.string(), ": features are ", rows.cols(), " wide; this model needs ", width_);
  }
  UnitCheck units = units_;
  units.add(rows);
  remark_on_units(units, path, /*has_ended=*/true);
  const Feed feed = [rows, next = int64_t{0}](bool) mutable -> std::optional<Step> {
    if (next == rows.rows()) return {};
    Step step{std::vector<float>(rows.cols())};
    rows.read_row(next++, step.row.data());
    return step;
  };
  return watched(feed,
                 InputWatch(path, UnitCheck(Standardizer()), likeness_));  // its units have been checked
}

// The first line may hold headings, and those may name a first column that counts the rows, as in a file.
Feed Feeds::of_text(std::istream& in) const {
  if (width_ == 0) throw InputError("this model reads video. Add --video if standard input is one.");
  require_no_crop();
  const Feed feed = [&in, width = width_, buffer = std::vector<char>(64 * width_ + 1024), number = int64_t{0},
                     has_counter = false](bool) mutable -> std::optional<Step> {
    while (in.getline(buffer.data(), std::ssize(buffer))) {
      std::string line = trimmed({buffer.data(), static_cast<size_t>(in.gcount() - (in.eof() ? 0 : 1))});
      if (++number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.empty() || line[0] == '#') continue;
      if (number == 1) {
        const std::vector<std::string> cells = cells_of_line(line);
        if (are_headings(cells)) {
          has_counter = heads_a_counter(cells[0]) && std::ssize(cells) == width + 1;
          continue;
        }
      }
      if (has_counter) {
        line.erase(0, line.find_first_of(line.find(';') == std::string::npos ? ", \t" : ";") + 1);
      }
      Step step;
      try {
        step.row = parse_row(line, width);
      } catch (const InputError& error) {
        throw InputError("standard input, line ", number, ": ", error.what());
      }
      return step;
    }
    if (!in.eof()) {
      throw InputError("standard input, line ", number + 1, " is too long for a row of ", width,
                       " numbers. Add --video if it is a video.");
    }
    return {};
  };
  return watched(feed, watch("standard input"));
}

}  // namespace fg
