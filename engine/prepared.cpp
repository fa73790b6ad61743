#include "engine/prepared.h"

#include "engine/storage.h"

namespace fg {
namespace {

thread_local bool keeping = false;

}  // namespace

KeepPrepared::KeepPrepared() : Scoped(keeping, true) {}
bool keeps_prepared() { return keeping; }

Tensor prepared(const Tensor& x, std::type_index form, const std::function<Tensor()>& prepare) {
  if (!keeps_prepared()) return prepare();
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
