// A matrix of features in a CSV file.
#pragma once

#include "data/array.h"

namespace fg {

// A title and headings are skipped, and so is a column of text under a heading. Under an empty heading, or
// one such as "frame" or "time", a first column counts the rows and is no feature. It is converted once into
// the cache.
Array read_table(const Path& path);

bool heads_a_counter(const std::string& heading);  // if it is the first

// pandas heads unnamed columns with 0, 1, 2, ...
bool numbers_the_columns(std::span<const std::string> cells);

// The `width` numbers of a line, with commas, semicolons or spaces between them. Throws InputError otherwise.
std::vector<float> parse_row(const std::string& line, int64_t width);

// Columns are read by their place. Throws InputError if two of the files that are tables begin with the same
// headings in different orders.
void require_same_column_order(const std::vector<Path>& files);

}  // namespace fg
