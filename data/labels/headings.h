// Which column of a spreadsheet is which.
#pragma once

#include "data/labels/labels.h"

namespace fg {

struct Heading {
  size_t column;
  std::string text, unit;  // the unit that it names, such as "ms", or nothing
};

// By role: video, start, end, label, subset, group, duration, labelled_from, labelled_to, observation,
// time_offset, score and gentime.
std::map<std::string, Heading> find_roles(const std::vector<std::string>& cells, const LabelOptions& options);

bool is_time(const std::string& role);

// Gives a time whose heading names no unit that of the start or the end, or else `options.time_unit`. A
// video's duration takes neither. Throws InputError if the setting contradicts a heading, or frames have no
// rate.
void settle_units(std::map<std::string, Heading>& roles, const LabelOptions& options);

// Throws InputError if `options.columns` names an unknown role.
void require_known_roles(const LabelOptions& options);

}  // namespace fg
