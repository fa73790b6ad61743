#include "engine/prepared.h"

#include "engine/storage.h"

namespace fg {
namespace {

thread_local int keepers = 0;

}  // namespace

KeepPrepared::KeepPrepared() { ++keepers; }
KeepPrepared::~KeepPrepared() { --keepers; }
bool keeps_prepared() { return keepers > 0; }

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
