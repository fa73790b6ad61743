// The checkpoints of the papers' authors hold weights alone.
// Shapes give the sizes. The rest must come from a recipe or --set, and is never guessed.
#pragma once

#include "train/model.h"

namespace fg {

struct ForeignWeights {
  explicit ForeignWeights(const Path& file);

  bool has(const std::string& prefix) const;

  // These set `key` from the size of an axis, or the number of layers in a stack, if the file has that.
  void take_size(Settings& settings, const char* key, const std::string& name, int axis,
                 int64_t more = 0) const;
  void take_depth(Settings& settings, const char* key, const std::string& stack) const;

  TensorMap tensors() const;

  Path path;
  std::map<std::string, Array> arrays;
};

struct Import {
  // A model with the settings of the recipe and of --set.
  template <class M>
  std::unique_ptr<M> new_model() const {
    auto model = std::make_unique<M>();
    apply_recipe(recipe, model->kind, model->settings());
    model->settings().assign(assignments);
    return model;
  }

  // Weights load under any value of these `keys`, and under a wrong one they score wrongly.
  // A paper's recipe stands for the standard values too, if it describes a model of the checkpoint's width.
  void require_stated(Model& model, bool recipe_fits, std::vector<std::string> keys) const;

  // The weights of a run of our own read their features through a file beside them.
  TensorMap inputs() const;

  std::string recipe;
  std::vector<std::string> assignments;
  ForeignWeights& weights;  // a model may rename them
  std::optional<ForeignWeights> suppression;
};

}  // namespace fg
