// The readers that read_labels chooses among, beside ActivityNet's. docs/data.md describes each format.
#pragma once

#include "data/labels/labels.h"

namespace fg {

// A user's own table, or a labelling tool's export: a row for each segment, under headings of their choice.
Annotations read_spreadsheet(const Path& path, const LabelOptions& options, Faults& faults);
Results read_results_sheet(const Path& path);

// The lists of EPIC-Kitchens and of RULSTM, which also has EGTEA's: a folder of CSV files as published.
// `path` is such a folder, or any list in it.
bool is_epic_list(const Path& path);
Annotations read_epic_lists(const Path& path, const LabelOptions& options, Faults& faults);

// A label for each frame, as Breakfast, 50Salads and GTEA are published for MS-TCN:
//   groundTruth/<video>.txt    a label on each line
//   mapping.txt                lines of "<id> <label>"
//   splits/{train,test}.split<fold>.bundle, or splits/{train,test}.txt
// `path` is the data set's folder, or its groundTruth.
bool has_frame_labels(const Path& path);
Annotations read_frame_labels(const Path& path, const LabelOptions& options, Faults& faults);

}  // namespace fg
