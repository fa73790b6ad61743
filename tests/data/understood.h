// What foregrad makes of a file of labels, as one line of text.
#pragma once

#include "data/labels/labels.h"
#include "data/parse.h"
#include "tests/support.h"

namespace fg {

// Each segment as video|start|end|label, in order. A video with none has its name alone.
inline std::string listed_segments(const std::vector<Video>& videos) {
  std::string list;
  for (Video video : videos) {
    std::ranges::sort(video.segments, {},
                      [](const Segment& one) { return std::tie(one.start, one.end, one.label); });
    if (video.segments.empty()) list += video.name + ' ';
    for (const Segment& one : video.segments) {
      list += text(video.name, '|', one.start, '|', one.end, '|', one.label, ' ');
    }
  }
  return trimmed(list);
}

// Or else the error. As on the command line, columns that nobody named count as inherited.
inline std::string understood(const Path& path, LabelOptions options = {}) {
  if (options.columns == "none") options.inherited.insert("columns");
  try {
    return listed_segments(read_labels(path, options).videos);
  } catch (const InputError& error) {
    return text("error: ", error.what());
  }
}

inline std::string understood_as(const std::string& name, const std::string& content,
                                 const LabelOptions& options = {}) {
  return understood(Scratch().write(name, content), options);
}

}  // namespace fg
