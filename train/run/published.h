// The papers' tables, as rows of settings with their published figures.
#pragma once

#include <string>
#include <vector>

namespace fg {

struct PublishedTable {
  struct Row {
    std::string name;
    double percent;
    std::vector<std::string> assignments = {};
  };
  std::string name, about, model, recipe, metric;
  int folds;  // 0 if the data set has one split
  std::vector<Row> rows;
  std::vector<std::string> differences;  // of our protocol from the paper's
};

const std::vector<PublishedTable>& published_tables();

}  // namespace fg
