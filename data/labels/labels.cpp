#include "data/labels/labels.h"

#include <algorithm>

#include "data/labels/activitynet.h"
#include "data/labels/epic_lists.h"
#include "data/labels/frame_labels.h"
#include "data/labels/spreadsheet.h"
#include "data/parse.h"
#include "data/text/columns.h"
#include "data/text/names.h"

namespace fg {
namespace {

bool is_sheet(const Path& path) {
  if (has_extension(path, "xlsx xls xlsm ods numbers")) {
    throw InputError(path.string(), " is a workbook. Save its sheet as \"CSV UTF-8\".");
  }
  return has_extension(path, "csv tsv tab txt");
}

// One JSON file. Beside it, a CSV file may give the subsets, as with BSN's copy of ActivityNet.
Annotations read_json_folder(const Path& folder, const LabelOptions& options, Faults& faults) {
  const std::vector<Path> files = files_in(folder, "json"), sheets = files_in(folder, "csv tsv");
  if (files.empty() && sheets.size() == 1) return read_spreadsheet(sheets[0], options, faults);
  if (files.size() != 1) {
    throw InputError(folder.string(),
                     " holds neither EPIC's or RULSTM's lists, nor a folder groundTruth, nor exactly one "
                     "JSON or CSV file. Name the file.");
  }
  Annotations annotations = read_activitynet(files[0], options, faults);
  std::map<std::string, std::string> subsets;
  for (const Path& sheet : sheets) {
    Columns columns(sheet, "subset", {"none"});
    if (columns.has("video")) {
      columns.for_each_row(faults, [&] { subsets[columns.word("video")] = columns.word("subset"); });
    }
  }
  for (Video& video : annotations.videos) {
    if (video.subset.empty()) video.subset = subsets[video.name];
  }
  return annotations;
}

Annotations read_any(const Path& path, const LabelOptions& options, Faults& faults) {
  if (is_epic_list(path)) return read_epic_lists(path, options, faults);
  if (has_frame_labels(path)) return read_frame_labels(path, options, faults);
  if (std::filesystem::is_directory(path)) return read_json_folder(path, options, faults);
  return is_sheet(path) ? read_spreadsheet(path, options, faults) : read_activitynet(path, options, faults);
}

void leave_out(const LabelOptions& options, Annotations& annotations) {
  for (const std::string& name : items_of(options.exclude_videos)) {
    if (std::erase_if(annotations.videos,
                      [&](const Video& video) { return name_key(video.name) == name_key(name); }) > 0) {
      continue;
    }
    warn(text("exclude_videos names ", in_quotes(name), ", which ", annotations.path.string(), " lacks"));
  }
  for (const std::string& label : items_of(options.ignore_labels)) {
    int64_t count = 0;
    for (Video& video : annotations.videos) {
      count += static_cast<int64_t>(std::erase_if(video.segments, [&](const Segment& segment) {
        return name_key(segment.label) == name_key(label);
      }));
    }
    if (count > 0) {
      warn(text("ignoring ", counted(count, "segment"), " labelled ", in_quotes(label), " (ignore_labels)"));
    }
  }
  std::vector<std::string> outside;
  for (Video& video : annotations.videos) {
    const size_t count =
        std::erase_if(video.segments, [&](const Segment& segment) { return !video.is_labelled(segment); });
    outside.insert(outside.end(), count, in_quotes(video.name));
  }
  if (outside.empty()) return;
  warn(text("leaving out ", counted(std::ssize(outside), "segment"), " outside the labelled part of ",
            some_of(outside)));
}

void warn_of_twins(const std::vector<std::string>& labels, const Path& path) {
  std::map<std::string, std::string> spellings;
  for (const std::string& label : labels) {
    std::string plain = name_key(label);
    std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    const auto [first, is_new] = spellings.emplace(plain, label);
    if (!is_new) {
      warn(text(path.string(), ": the labels ", in_quotes(first->second), " and ", in_quotes(label),
                " look alike, and count as two classes"));
    }
  }
}

}  // namespace

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  for (const std::string& item : split_at(list == "none" ? "" : list, ',')) {
    if (!trimmed(item).empty()) items.push_back(trimmed(item));
  }
  return items;
}

std::string heading_for(const std::string& role, const LabelOptions& options) {
  for (const std::string& item : items_of(options.columns)) {
    const size_t colon = item.find_first_of(":=");
    if (colon != std::string::npos && name_key(item.substr(0, colon)) == role) {
      return trimmed(item.substr(colon + 1));
    }
  }
  return "";
}

Annotations read_labels(const Path& path, const LabelOptions& options, Faults& faults) {
  Annotations annotations = read_any(path, options, faults);
  for (Video& video : annotations.videos) {
    for (size_t i = 0; i < video.segments.size(); ++i) {
      if (video.segments[i].id.empty()) video.segments[i].id = text(video.name, '_', i);
    }
  }
  leave_out(options, annotations);
  if (annotations.videos.empty()) {
    faults.throw_if_any();
    throw InputError(path.string(), " lists no videos");
  }
  if (!annotations.table.empty()) return annotations;
  const std::vector<std::string> labels = annotations.classes();
  if (std::ssize(labels) > kMaxClasses) {
    throw InputError(path.string(), " has ", labels.size(), " labels, and the limit is ", kMaxClasses);
  }
  warn_of_twins(labels, path);
  for (const std::string& label : labels) {
    std::string& words = annotations.table.emplace_back(ActionClass{label, label}).words;
    std::replace(words.begin(), words.end(), '_', ' ');
  }
  return annotations;
}

Annotations read_labels(const Path& path, const LabelOptions& options) {
  Faults faults;
  Annotations annotations = read_labels(path, options, faults);
  faults.throw_if_any();
  return annotations;
}

Results read_detections(const Path& path) {
  return is_sheet(path) ? read_results_sheet(path) : read_results(path);
}

}  // namespace fg
