// Where everything goes, written as two scripts in the ASS format. An event there is a line with its times,
// some tags in braces, and then text or, after the tag \p1, an outline to fill.
#include <algorithm>
#include <cmath>
#include <iomanip>

#include "data/faults.h"
#include "train/overlay/overlay.h"

namespace fg {
namespace {

constexpr size_t kMostLanes = 8, kMostCaptions = 4;
constexpr const char *kWhite = "&HFFFFFF&", *kGrey = "&HB0B0B0&", *kLaneGrey = "&H303030&";

int64_t even_pixels(double pixels) { return 2 * std::max<int64_t>(std::llround(pixels / 2), 1); }

// Such as "1:05" or "2:01:05". An event's time always has the hours.
std::string on_a_clock(int64_t seconds, bool with_hours) {
  const auto padded = [](int64_t value) { return text(std::setfill('0'), std::setw(2), value); };
  if (!with_hours && seconds < 3600) return text(seconds / 60, ':', padded(seconds % 60));
  return text(seconds / 3600, ':', padded(seconds / 60 % 60), ':', padded(seconds % 60));
}

std::string event_time(int64_t hundredths) {
  return text(on_a_clock(hundredths / 100, true), '.', hundredths / 10 % 10, hundredths % 10);
}

// A label, cut to so many letters, in a form that holds no tag and no line break.
std::string as_event_text(const std::string& label, int64_t most_letters) {
  std::string plain;
  int64_t letters = 0;
  for (const char byte : printable(label)) {
    const bool begins_letter = (byte & 0xC0) != 0x80;  // in UTF-8
    if (begins_letter && ++letters > most_letters) return plain + "\u2026";
    if (byte == '{' || byte == '}') plain += '\\';
    plain += byte;
    if (byte == '\\') plain += "\u2060";  // which has no width, and parts it from the N of \N
  }
  return plain;
}

// The hue that the report gives this class, and light enough for black text. ASS puts blue first.
std::string colour_of_class(int64_t number) {
  constexpr double kLightness = 0.66, kAmplitude = 0.24;
  const double hue = static_cast<double>(number) * 137.5;
  std::string colour = "&H";
  for (const double channel : {4, 8, 0}) {
    const double k = std::fmod(channel + hue / 30, 12);
    const double level = kLightness - kAmplitude * std::clamp(std::min(k - 3, 9 - k), -1.0, 1.0);
    colour += text(std::hex, std::lround(255 * level));
  }
  return colour + '&';
}

// The outline of a rectangle, to follow an event's tags.
std::string filled_box(const std::string& colour, int64_t left, int64_t top, int64_t right, int64_t bottom) {
  return text("{\\1c", colour, "\\p1}m ", left, ' ', top, " l ", right, ' ', top, ' ', right, ' ', bottom,
              ' ', left, ' ', bottom);
}

// The style Plain is white, and Boxed is black on a box of the colour \3c. Both hang from their top left.
std::string script_header(int64_t width, int64_t height, int64_t line) {
  return text(
      "[Script Info]\nScriptType: v4.00+\nWrapStyle: 2\nYCbCr Matrix: None\nPlayResX: ", width,
      "\nPlayResY: ", height, "\nScaledBorderAndShadow: yes\n\n[V4+ Styles]\n",
      "Format: Name, Fontname, Fontsize, PrimaryColour, BorderStyle, Outline, Alignment, ScaleX, ScaleY\n",
      "Style: Plain,sans-serif,", line * 4 / 5, ",&HFFFFFF,1,0,7,100,100\n",  //
      "Style: Boxed,sans-serif,", line * 6 / 5, ",&H000000,3,", line / 6, ",7,100,100\n\n",
      "[Events]\nFormat: Layer, Start, End, Style, Text\n");
}

// One for each class that is shown. If there are too many, those with the least time share the last.
struct Lanes {
  Lanes(const std::vector<Caption>& captions, const std::vector<std::string>& classes) {
    std::map<std::string, double> seconds;
    for (const Caption& caption : captions) seconds[caption.label] += caption.end - caption.start;
    std::vector<std::string> own = keys_of(seconds);
    std::ranges::stable_sort(own, std::greater(), [&](const std::string& label) { return seconds[label]; });
    if (own.size() > kMostLanes) own.resize(kMostLanes - 1);

    for (int64_t number = 0; number < std::ssize(classes); ++number) {
      colours[classes[number]] = colour_of_class(number);
      if (std::ranges::count(own, classes[number]) > 0) names.push_back(classes[number]);
    }
    if (own.size() < seconds.size()) names.push_back(text(seconds.size() - own.size(), " others"));
    if (names.empty()) names.emplace_back("nothing found");
  }

  int64_t of(const std::string& label) const {
    return std::find(names.begin(), names.end() - 1, label) - names.begin();
  }

  std::vector<std::string> names;
  std::map<std::string, std::string> colours;  // by class
};

// The panel has the names of the lanes on its left, and the time under them.
struct Timeline {
  int64_t x_of(double seconds) const {
    return left + std::llround(seconds / duration * static_cast<double>(right - left));
  }
  int64_t top_of(int64_t lane) const { return line / 2 + lane * line; }

  // The least round number of seconds that leaves room for each mark's text.
  int64_t seconds_between_marks() const {
    const double least = duration * 4 * static_cast<double>(line) / static_cast<double>(right - left);
    for (const int seconds : {1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800}) {
      if (seconds >= least) return seconds;
    }
    return 3600 * std::llround(std::ceil(least / 3600));
  }

  int64_t left, right, line;
  double duration;
};

std::string timeline_events(const Timeline& timeline, const Lanes& lanes,
                            const std::vector<Caption>& captions) {
  std::string events;
  const auto add = [&](int64_t x, int64_t y, const std::string& content) {
    events += text("Dialogue: 0,0:00:00.00,0:00:01.00,Plain,{\\pos(", x, ',', y, ")}", content, '\n');
  };
  const int64_t line = timeline.line, bottom = timeline.top_of(std::ssize(lanes.names));
  for (int64_t lane = 0; lane < std::ssize(lanes.names); ++lane) {
    const int64_t top = timeline.top_of(lane);
    const std::string clip = text("{\\clip(0,0,", timeline.left - 2, ',', bottom, ")}");
    add(line / 2, top, clip + as_event_text(lanes.names[lane], (timeline.left - line) * 5 / (2 * line)));
    add(0, 0, filled_box(kLaneGrey, timeline.left, top, timeline.right, top + line - 2));
  }
  for (const Caption& caption : captions) {
    const int64_t top = timeline.top_of(lanes.of(caption.label)), left = timeline.x_of(caption.start);
    const int64_t right = std::max(timeline.x_of(caption.end), left + 1);
    add(0, 0, filled_box(lanes.colours.at(caption.label), left, top, right, top + line - 2));
  }
  for (int64_t seconds = 0;; seconds += timeline.seconds_between_marks()) {
    const int64_t x = timeline.x_of(static_cast<double>(seconds));
    if (x + line > timeline.right) break;
    add(0, 0, filled_box(kGrey, x, bottom, x + 1, bottom + line / 4));
    add(x, bottom + line / 4, text("{\\an8\\1c", kGrey, '}', on_a_clock(seconds, false)));
  }
  return events;
}

// The best caption of each class, with the best first.
std::vector<const Caption*> best_of_each_class(std::vector<const Caption*> captions) {
  std::ranges::stable_sort(captions, std::greater(), &Caption::score);
  std::set<std::string> seen;
  std::vector<const Caption*> best;
  for (const Caption* caption : captions) {
    if (seen.insert(caption->label).second) best.push_back(caption);
  }
  return best;
}

// Between two moments at which a caption starts or ends, the same ones are on show, each on its own line.
std::string caption_events(const Canvas& canvas, const Lanes& lanes, const std::vector<Caption>& captions,
                           double frame_rate) {
  // A frame is drawn at the time that it begins, and should show what holds at its middle.
  const auto moment_of = [&](double seconds) {
    return std::max<int64_t>(std::llround(100 * (seconds - 0.5 / frame_rate)), 0);
  };
  std::map<int64_t, std::vector<const Caption*>> starting;
  for (const Caption& caption : captions) {
    starting[moment_of(caption.start)].push_back(&caption);
    starting.try_emplace(moment_of(caption.end));
  }

  std::string events;
  std::vector<const Caption*> on_show;
  for (const auto& moment : starting) {
    const int64_t from = moment.first;
    on_show.insert(on_show.end(), moment.second.begin(), moment.second.end());
    std::erase_if(on_show, [&](const Caption* caption) { return moment_of(caption->end) <= from; });
    const auto add = [&](size_t row, const std::string& colour, const std::string& words) {
      const int64_t y = canvas.line * static_cast<int64_t>(5 + 17 * row) / 10;
      events += text("Dialogue: 0,", event_time(from), ',', event_time(starting.upper_bound(from)->first),
                     ",Boxed,{\\pos(", canvas.line * 2 / 3, ',', y, ")\\3c", colour, '}', words, '\n');
    };
    const std::vector<const Caption*> best = best_of_each_class(on_show);
    for (size_t row = 0; row < std::min(best.size(), kMostCaptions); ++row) {
      const Caption& caption = *best[row];
      const int64_t room =
          canvas.width * 8 / (5 * canvas.line) - std::ssize(caption.before + caption.after) - 2;
      add(row, lanes.colours.at(caption.label),
          caption.before + as_event_text(caption.label, room) + caption.after);
    }
    if (best.size() > kMostCaptions) {
      add(kMostCaptions, kGrey, text("and ", best.size() - kMostCaptions, " more"));
    }
  }
  return events;
}

std::string play_head_event(const Timeline& timeline, int64_t top, int64_t lanes) {
  const int64_t hundredths = std::llround(100 * timeline.duration), overhang = timeline.line / 4;
  const int64_t half_width = std::max<int64_t>(timeline.line / 16, 1);
  return text(
      "Dialogue: 0,0:00:00.00,", event_time(hundredths + 100), ",Plain,{\\move(", timeline.left - half_width,
      ',', top, ',', timeline.right - half_width, ',', top, ",0,", 10 * hundredths, ")}",
      filled_box(kWhite, 0, timeline.top_of(0) - overhang, 2 * half_width, timeline.top_of(lanes) + overhang),
      '\n');
}

}  // namespace

// A small picture is enlarged to leave room for text, and a large one shrunk to a size that any player takes.
Canvas::Canvas(double shown_width, double shown_height) {
  constexpr double kLeastSide = 640, kMostSide = 1920;  // the longer one
  const double longer = std::max(shown_width, shown_height);
  const double scale = std::clamp(longer, kLeastSide, kMostSide) / longer;
  picture_width = even_pixels(scale * shown_width);
  picture_height = even_pixels(scale * shown_height);
  line = even_pixels(scale * longer / 48 + 6);
  width = std::max(picture_width, 18 * line);
  stage_height = std::max(picture_height, 10 * line);
}

Drawing::Drawing(const Canvas& canvas, const std::vector<Caption>& captions,
                 const std::vector<std::string>& classes, double duration, double frame_rate) {
  const Lanes lanes(captions, classes);
  const int64_t line = canvas.line, count = std::ssize(lanes.names);
  const auto longest = static_cast<int64_t>(
      std::ranges::max(transformed(lanes.names, [](const std::string& name) { return name.size(); })));
  const int64_t names_width = std::min(line + (longest + 1) * line * 2 / 5, canvas.width / 3);
  const Timeline timeline{names_width, canvas.width - line / 2, line, duration};

  panel_height = (count + 2) * line;
  still = script_header(canvas.width, panel_height, line) + timeline_events(timeline, lanes, captions);
  moving = script_header(canvas.width, canvas.stage_height + panel_height, line) +
           play_head_event(timeline, canvas.stage_height, count) +
           caption_events(canvas, lanes, captions, frame_rate);
}

}  // namespace fg
