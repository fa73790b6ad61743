// A vector for each class, [K, width].
#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"
#include "data/safetensors.h"
#include "data/stores/features.h"
#include "data/stores/store.h"

namespace fg {
namespace {

struct NamedRows {
  Array matrix;
  std::vector<std::string> names;  // none if the rows are in the order of the classes
};

// Each row as an array of its own.
Store rows_in_json(const Path& file) {
  const Json object = read_json(file);
  if (!object.is_object() || object.empty()) {
    throw InputError(file, " must be an object {\"class name\": [numbers]}");
  }
  Store store;
  for (const auto& [name, row] : object.items()) {
    if (!row.is_array() || row.size() != object.front().size()) {
      throw InputError(file, ": ", in_quotes(name), " is ", excerpt(row),
                       "; every class needs a list of as many numbers as the first");
    }
    const auto number_in = [](const Json& value) { return as_number(value).value_or(NAN); };
    store.emplace(name, from_values({std::ssize(row)}, transformed(row, number_in)));
  }
  return store;
}

// One matrix, or a vector under each class's name.
NamedRows rows_in(const Path& path) {
  const bool is_json = has_extension(path, "json");
  const Store store = is_json ? rows_in_json(path) : read_store(path);
  if (store.empty()) throw InputError(path, " holds no arrays");
  const Array& first = store.begin()->second;
  if (store.size() == 1 && !is_json) {
    const Metadata notes = has_extension(path, "safetensors") ? read_safetensors(path).metadata : Metadata();
    const Json names = notes.contains("classes") ? parse_json(notes.at("classes"), path.string()) : Json();
    return {first, transformed(names, as_text)};
  }
  std::vector<double> values;
  for (const auto& [name, array] : store) {
    if (array.shape() != first.shape()) {
      throw InputError(path, ": ", in_quotes(name), " differs in shape from the first embedding");
    }
    for (const double value : array.to_tensor().values()) values.push_back(value);
  }
  return {Array(from_values({std::ssize(store), first.shape().numel()}, values)), keys_of(store)};
}

}  // namespace

Tensor read_embeddings(const Path& file, const std::vector<ActionClass>& classes) {
  const auto [matrix, names] = rows_in(file);
  const auto rows = names.empty() ? std::ssize(classes) : std::ssize(names);
  if (matrix.shape().rank() != 2 || matrix.rows() != rows || matrix.cols() == 0) {
    throw InputError(file, " has the shape ", matrix.shape(), "; it needs a row for each of ", rows,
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
      faults.add(file, " has no embedding for the class ", in_quotes(name));
      continue;
    }
    float *row = result.mutable_data<float>() + k * matrix.cols(), *end = row + matrix.cols();
    matrix.read_row(names.empty() ? k : exact.contains(name) ? exact[name] : loose[key], row);
    if (std::all_of(row, end, [](float x) { return x == 0; }) || !std::all_of(row, end, is_feature)) {
      faults.add(file, ": the embedding of ", in_quotes(name),
                 " is all zeros, or holds a value that is no finite number");
    }
  }
  faults.throw_if_any();
  return result;
}

void write_embeddings(const Path& file, const Tensor& rows, const std::vector<ActionClass>& classes) {
  if (has_extension(file, "npy")) return write_npy(file, rows);
  if (!has_extension(file, "json")) {
    return write_safetensors(file, {{"language_prototypes", rows}}, {{"classes", dump(names_of(classes))}});
  }
  Json object;
  const std::vector<double> values = rows.values();
  for (auto row = values.begin(); const ActionClass& action : classes) {
    object[action.name] = std::vector(row, row + rows.size(1));
    row += rows.size(1);
  }
  write_json(file, object);
}

}  // namespace fg
