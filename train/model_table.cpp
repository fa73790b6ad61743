#include "train/model_table.h"

#include "data/parse.h"

namespace fg {

// Declares and calls NAME_model(), which the model's own folder defines.
#define MODEL(NAME)                  \
  [] {                               \
    extern ModelKind NAME##_model(); \
    return NAME##_model();           \
  }()

const std::vector<ModelKind>& models() {
  static const std::vector<ModelKind> table = {
      MODEL(hat),    // the first for detection, and so the default
      MODEL(sgear),  // the first for anticipation
      MODEL(linear),
  };
  return table;
}

const ModelKind& model_named(const std::string& word) {
  std::string name = folded(word);
  std::erase(name, '-');
  for (const ModelKind& kind : models()) {
    if (kind.name == name) return kind;
  }
  throw InputError("unknown model ", in_quotes(word), ". The models are ", model_names(), ".");
}

std::string model_names() {
  std::string names;
  for (const ModelKind& kind : models()) names += (names.empty() ? "" : "|") + kind.name;
  return names;
}

}  // namespace fg
