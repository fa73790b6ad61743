// A user's own table, or a labelling tool's export: a row for each segment, under headings of their choice.
#pragma once

#include "data/labels/labels.h"

namespace fg {

Annotations read_spreadsheet(const Path& path, const LabelOptions& options, Faults& faults);
Results read_results_sheet(const Path& path);

}  // namespace fg
