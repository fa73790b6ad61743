// RULSTM's actions.csv, in any of its three layouts.
#pragma once

#include "data/labels/annotations.h"

namespace fg {

std::vector<ActionClass> read_action_table(const Path& path);

// What a language model reads for one of EPIC's actions.
std::string epic_words(const std::string& name);

}  // namespace fg
