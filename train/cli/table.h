// A table of scores, for the terminal, a spreadsheet, Markdown or LaTeX. Users' text stays text in each.
#pragma once

#include <string>
#include <vector>

#include "data/json.h"

namespace fg::cli {

struct Table {
  std::string lines() const;           // for the terminal
  void write(const Path& file) const;  // as its extension says: csv, md or tex

  std::vector<Json> rows;               // each is {heading: cell}, and may lack some of the headings
  std::vector<std::string> notes = {};  // sentences below the table. A CSV file has none
};

// {"mean", "deviation"} of `metric` over the scores.json of some runs. One run has no deviation.
Json mean_and_deviation(const std::vector<Json>& scores, const std::string& metric);

// A fraction in percent, or nothing for null.
std::string percent_cell(const Json& fraction);

}  // namespace fg::cli
