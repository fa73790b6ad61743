#include "data/stores/embeddings.h"

#include <cmath>

#include "data/faults.h"
#include "data/json.h"
#include "data/npy.h"
#include "data/parse.h"
#include "data/safetensors.h"
#include "data/stores/features.h"
#include "data/stores/store.h"
#include "data/text/names.h"

namespace fg {
namespace {

struct NamedRows {
  Array matrix;
  std::vector<std::string> names;  // none if the rows are in the order of the classes
};

NamedRows rows_in_json(const Path& file) {
  const Json object = read_json(file);
  if (!object.is_object() || object.empty()) {
    throw InputError(file.string(), " must be an object {\"class name\": [numbers]}");
  }
  std::vector<std::string> names;
  std::vector<double> values;
  for (const auto& [name, row] : object.items()) {
    names.push_back(name);
    if (!row.is_array() || row.size() != object.front().size()) {
      throw InputError(file.string(), ": ", in_quotes(name), " is ", excerpt(row),
                       "; every class needs a list of as many numbers as the first");
    }
    for (const Json& value : row) values.push_back(as_number(value).value_or(NAN));
  }
  return {Array(from_values({std::ssize(names), std::ssize(object.front())}, values)), names};
}

// One matrix, or a vector under each class's name.
NamedRows rows_in_store(const Path& path) {
  const Store store = read_store(path);
  if (store.size() == 1) {
    NamedRows rows{store.begin()->second, {}};
    const Metadata notes = has_extension(path, "safetensors") ? read_safetensors(path).metadata : Metadata();
    for (const Json& name :
         notes.contains("classes") ? parse_json(notes.at("classes"), path.string()) : Json()) {
      rows.names.push_back(name.is_string() ? name.get<std::string>() : dump(name));
    }
    return rows;
  }
  std::vector<std::string> names;
  std::vector<double> values;
  for (const auto& [name, array] : store) {
    names.push_back(name);
    if (array.shape() != store.begin()->second.shape()) {
      throw InputError(path.string(), ": ", in_quotes(name), " differs in shape from the first embedding");
    }
    for (const double value : array.to_tensor().values()) values.push_back(value);
  }
  if (names.empty()) throw InputError(path.string(), " holds no arrays");
  return {Array(from_values({std::ssize(names), std::ssize(values) / std::ssize(names)}, values)), names};
}

}  // namespace

Tensor read_embeddings(const Path& file, const std::vector<ActionClass>& classes) {
  const auto [matrix, names] = has_extension(file, "json") ? rows_in_json(file) : rows_in_store(file);
  const auto rows = names.empty() ? std::ssize(classes) : std::ssize(names);
  if (matrix.shape().rank() != 2 || matrix.rows() != rows || matrix.cols() == 0) {
    throw InputError(file.string(), " has the shape ", matrix.shape(), "; it needs a row for each of ", rows,
                     " classes");
  }
  // A name is matched exactly, or else in any letter case, by its words, or by its number.
  std::map<std::string, int64_t> exact, loose;
  for (int64_t i = 0; i < std::ssize(names); ++i) exact[names[i]] = loose[name_key(names[i])] = i;

  Tensor result({std::ssize(classes), matrix.cols()}, {});
  Faults faults;
  for (int64_t k = 0; k < std::ssize(classes); ++k) {
    const std::string &name = classes[k].name, &words = classes[k].words;
    const std::string key = name_key(loose.contains(name_key(name))    ? name
                                     : loose.contains(name_key(words)) ? words
                                                                       : text(k));
    if (!names.empty() && !loose.contains(key)) {
      faults.add(file.string(), " has no embedding for the class ", in_quotes(name));
      continue;
    }
    float *row = result.mutable_data<float>() + k * matrix.cols(), *end = row + matrix.cols();
    matrix.read_row(names.empty() ? k : exact.contains(name) ? exact[name] : loose[key], row);
    if (std::all_of(row, end, [](float x) { return x == 0; }) || !std::all_of(row, end, is_feature)) {
      faults.add(file.string(), ": the embedding of ", in_quotes(name),
                 " is all zeros, or holds a value that is no finite number");
    }
  }
  faults.throw_if_any();
  return result;
}

void write_embeddings(const Path& file, const Tensor& rows, const std::vector<ActionClass>& classes) {
  const std::string format = folded(file.extension());
  if (format == ".npy") return write_npy(file, rows);
  Json names, object;
  for (const ActionClass& action : classes) names.push_back(action.name);
  if (format != ".json") {
    return write_safetensors(file, {{"language_prototypes", rows}}, {{"classes", dump(names)}});
  }
  const std::vector<double> values = rows.values();
  for (auto row = values.begin(); const ActionClass& action : classes) {
    object[action.name] = std::vector(row, row + rows.size(1));
    row += rows.size(1);
  }
  write_json(file, object);
}

}  // namespace fg
