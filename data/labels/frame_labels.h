// A label for each frame, as Breakfast, 50Salads and GTEA are published for MS-TCN:
//   groundTruth/<video>.txt    a label on each line
//   mapping.txt                lines of "<id> <label>"
//   splits/{train,test}.split<fold>.bundle, or splits/{train,test}.txt
#pragma once

#include "data/labels/labels.h"

namespace fg {

// `path` is the data set's folder, or its groundTruth.
bool has_frame_labels(const Path& path);
Annotations read_frame_labels(const Path& path, const LabelOptions& options, Faults& faults);

}  // namespace fg
