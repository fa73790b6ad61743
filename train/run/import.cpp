#include "train/run/import.h"

#include "data/parse.h"
#include "data/stores/store.h"

namespace fg {
namespace {

template <class Map>
bool has_prefix(const Map& named, const std::string& prefix) {
  const auto first = named.lower_bound(prefix);
  return first != named.end() && first->first.starts_with(prefix);
}

}  // namespace

ForeignWeights::ForeignWeights(const Path& file) : path(file) {
  const Store store = read_store(file);
  std::string prefix;
  for (const char* key : {"model/", "state_dict/"}) {
    if (has_prefix(store, key)) prefix = key;
  }
  for (const auto& [key, array] : store) {
    if (!key.starts_with(prefix)) continue;
    std::string name = key.substr(prefix.size());
    if (name.starts_with("module.")) name.erase(0, 7);
    arrays.insert_or_assign(name, array);
  }
}

bool ForeignWeights::has(const std::string& prefix) const { return has_prefix(arrays, prefix); }

TensorMap ForeignWeights::tensors() const {
  TensorMap all;
  for (const auto& [name, array] : arrays) all[name] = array.to_tensor().to(Options{});
  return all;
}

void ForeignWeights::take_size(Settings& settings, const char* key, const std::string& name, int axis,
                               int64_t more) const {
  if (!arrays.contains(name) || arrays.at(name).shape().rank() == 0) return;
  const Shape& shape = arrays.at(name).shape();
  settings.take_from(key, shape[axis < 0 ? shape.rank() + axis : axis] + more, path);
}

void ForeignWeights::take_depth(Settings& settings, const char* key, const std::string& stack) const {
  int64_t count = 0;
  while (has(text(stack, count, '.'))) ++count;
  if (count > 0) settings.take_from(key, count, path);
}

void Import::require_stated(Model& model, bool recipe_fits, std::vector<std::string> keys) const {
  if (recipe_fits && std::ranges::count(model.kind.recipes, folded(recipe), &Recipe::name) > 0) return;
  std::erase_if(keys, [&](const std::string& key) { return model.settings().source(key) == Source::given; });
  if (keys.empty()) return;
  throw InputError(
      "the weights in ", weights.path, " do not tell ", some_of(keys, keys.size()),
      ". Give each with --set, or the --recipe that this model was trained with: a paper's, or a ",
      "run's config.json.");
}

TensorMap Import::inputs() const {
  const Path& path = weights.path;
  if (!has_extension(path, "safetensors")) return {};
  const Metadata notes = read_safetensors(path).metadata;
  if (!notes.contains("has_inputs")) return {};
  const Path beside = RunFolder(path.parent_path()).inputs();
  if (fs::exists(beside)) return read_safetensors(beside).group();
  if (!notes.contains("reads_shifted_features")) return {};
  throw InputError(path, " needs the inputs.safetensors of its run. Copy that file beside it.");
}

}  // namespace fg
