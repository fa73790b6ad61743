#include "engine/prepared.h"

#include <mutex>

#include "engine/storage.h"

namespace fg {

bool keeps_prepared(const Tensor& x) { return keeping_prepared && !x.storage()->is_exposed(); }

Tensor prepared(const Tensor& x, std::type_index form, const std::function<Tensor()>& prepare) {
  if (!keeps_prepared(x)) return prepare();
  static std::recursive_mutex mutex;  // threads may share a model
  const std::lock_guard lock(mutex);
  std::vector<Storage::Prepared>& known = x.storage()->prepared();
  for (const Storage::Prepared& entry : known) {
    if (entry.form == form && entry.first == x.address() && entry.shape == x.shape() &&
        entry.strides == x.strides()) {
      return entry.value;
    }
  }
  const Tensor value = prepare();
  known.push_back({form, x.address(), x.shape(), x.strides(), value});
  return value;
}

}  // namespace fg
