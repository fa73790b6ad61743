#include "data/labels/labels.h"

#include <algorithm>

#include "data/labels/formats.h"
#include "data/parse.h"
#include "data/text/csv.h"

namespace fg {
namespace {

bool is_sheet(const Path& path) {
  if (has_extension(path, "xlsx xls xlsm ods numbers")) {
    throw InputError(path, " is a workbook. Save its sheet as \"CSV UTF-8\".");
  }
  return has_extension(path, "csv tsv tab txt");
}

// Only a spreadsheet leaves its unit of time and its columns open, though JSON lets one name the field of its
// groups.
void require_no_sheet_settings(const Path& path, const LabelOptions& options, const std::string& own_unit,
                               const std::string& open_role = "") {
  const auto refuse = [&](const std::string& key, const std::string& value) {
    if (options.inherited.contains(key)) return;
    throw InputError(key, " is ", value, ", but the format of ", path, " fixes the unit of its times. Leave ",
                     key, " out.");
  };
  if (options.time_unit != "auto" && !options.time_unit.starts_with(own_unit)) {
    refuse("time_unit", options.time_unit);
  }
  if (options.label_rate > 0 && own_unit != "frames") refuse("label_rate", text(options.label_rate));
  if (options.inherited.contains("columns")) return;
  for (const std::string& item : items_of(options.columns)) {
    if (!open_role.empty() && !heading_for(open_role, {.columns = item}).empty()) continue;
    throw InputError("columns has ", in_quotes(item), ", but the format of ", path,
                     " fixes the names of its fields. Leave that out, or give the labels as a spreadsheet.");
  }
}

Annotations read_json_file(const Path& path, const LabelOptions& options, Faults& faults) {
  require_no_sheet_settings(path, options, "s", "group");
  return read_activitynet(path, options, faults);
}

// One JSON file. Beside it, a CSV file may give the subsets, as with BSN's copy of ActivityNet.
Annotations read_json_folder(const Path& folder, const LabelOptions& options, Faults& faults) {
  const std::vector<Path> files = files_in(folder, "json"), sheets = files_in(folder, "csv tsv");
  if (files.empty() && sheets.size() == 1) return read_spreadsheet(sheets[0], options, faults);
  if (files.size() != 1) {
    throw InputError(folder,
                     " holds neither EPIC's or RULSTM's lists, nor a folder groundTruth, nor exactly one "
                     "JSON or CSV file. Name the file.");
  }
  Annotations annotations = read_json_file(files[0], options, faults);
  std::map<std::string, std::string> subsets;
  for (const Path& sheet : sheets) {
    Columns columns(sheet, "subset", {"none"});
    if (!columns.has("video")) continue;
    columns.for_each_row(faults, [&] {
      const std::string &video = columns.word("video"), &subset = columns.word("subset");
      const std::string& first = subsets.emplace(video_key(video), subset).first->second;
      if (same_subset(first, subset)) return;
      throw InputError("the subset of ", in_quotes(video), " is ", in_quotes(subset), " here and ",
                       in_quotes(first), " above");
    });
  }
  for (Video& video : annotations.videos) {
    const std::string& listed = subsets[video_key(video.name)];
    if (video.subset.empty()) video.subset = listed;
    if (listed.empty() || same_subset(listed, video.subset)) continue;
    faults.add("the subset of ", in_quotes(video.name), " is ", in_quotes(video.subset), " in ", files[0],
               " and ", in_quotes(listed),
               " in the CSV file beside it. Correct one, or name the JSON file alone.");
  }
  return annotations;
}

Annotations read_any(const Path& path, const LabelOptions& options, Faults& faults) {
  if (is_epic_list(path)) {
    require_no_sheet_settings(path, options, "s");
    return read_epic_lists(path, options, faults);
  }
  if (has_frame_labels(path)) {
    require_no_sheet_settings(path, options, "frames");
    return read_frame_labels(path, options, faults);
  }
  if (fs::is_directory(path)) return read_json_folder(path, options, faults);
  if (is_sheet(path)) return read_spreadsheet(path, options, faults);
  return read_json_file(path, options, faults);
}

}  // namespace

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items = transformed(split_at(list == "none" ? "" : list, ','), trimmed);
  std::erase(items, "");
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
  if (options.target != "action" && !annotations.lists_samples && !options.inherited.contains("target")) {
    faults.add("target is ", options.target,
               ", but only EPIC's and RULSTM's lists have verbs and nouns, and ", path,
               " is neither. Leave target out.");
  }
  resolve(annotations, options, faults);
  if (annotations.videos.empty()) {
    faults.throw_if_any();
    throw InputError(path, " lists no videos");
  }
  if (!annotations.table.empty()) return annotations;
  const std::vector<std::string> labels = annotations.classes();
  if (std::ssize(labels) > kMaxClasses) {
    throw InputError(path, " has ", labels.size(), " labels, and the limit is ", kMaxClasses);
  }
  for (const std::string& label : labels) {
    std::string& words = annotations.table.emplace_back(ActionClass{label, label}).words;
    std::ranges::replace(words, '_', ' ');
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
  if (!is_sheet(path)) return resolved(read_results(path), path);
  return without_repeats(resolved(read_results_sheet(path), path), path);
}

}  // namespace fg
