#include "data/stores/hdf5.h"

#include <dlfcn.h>

#include "data/cache_folder.h"
#include "data/faults.h"
#include "data/npy.h"

namespace fg {
namespace {

// From HDF5's headers, the same from version 1.10 on.
using Handle = int64_t;
constexpr Handle kDefault = 0;
constexpr int kGroup = 2, kDataSet = 5, kFloatClass = 1;

void* hdf5_library() {
  static void* const library = [] {
    for (const char* version : {".so", ".so.320", ".so.310", ".so.200", ".so.103", ".dylib"}) {
      for (const std::string name : {"libhdf5_serial", "libhdf5"}) {
        if (void* opened = dlopen((name + version).c_str(), RTLD_NOW)) return opened;
      }
    }
    return static_cast<void*>(nullptr);
  }();
  return library;
}

void* hdf5_symbol(const char* name) {
  void* symbol = has_hdf5() ? dlsym(hdf5_library(), name) : nullptr;
  if (symbol == nullptr) {
    throw InputError(
        "reading it needs the HDF5 library. Install it, for example with `sudo apt-get install "
        "libhdf5-dev`.");
  }
  return symbol;
}

// The arguments must have the function's own types. A negative result is an error.
template <class Result = int, class... Arguments>
Result h5(const char* name, Arguments... arguments) {
  const Result result = reinterpret_cast<Result (*)(Arguments...)>(hdf5_symbol(name))(arguments...);
  if (std::is_signed_v<Result> && static_cast<int64_t>(result) < 0) {
    throw InputError("it is not HDF5, or is damaged or truncated (", name, " failed)");
  }
  return result;
}

// Closes a handle of any kind.
struct Opened {
  explicit Opened(Handle handle) : id(handle) {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() { reinterpret_cast<int (*)(Handle)>(dlsym(hdf5_library(), "H5Idec_ref"))(id); }
  Handle id;
};

void add_data_set(Handle set, const std::string& name, const Path& path, const Bytes& file, Store& store) {
  const Opened space(h5<Handle>("H5Dget_space", set)), type(h5<Handle>("H5Dget_type", set));
  uint64_t sizes[32];
  const int rank = h5("H5Sget_simple_extent_dims", space.id, &sizes[0], static_cast<uint64_t*>(nullptr));
  if (rank > kMaxRank || h5("H5Tget_class", type.id) > kFloatClass) return;
  Shape shape;
  double bytes = 4;
  for (const uint64_t size : std::span(sizes, rank)) {
    shape.push_back(static_cast<int64_t>(size));
    bytes *= static_cast<double>(std::max<uint64_t>(size, 1));
  }
  const Handle float32 = *static_cast<Handle*>(hdf5_symbol("H5T_IEEE_F32LE_g"));
  const auto offset = h5<uint64_t>("H5Dget_offset", set);
  if (bytes < 0x1p48 && offset < file.view.size() && h5("H5Tequal", type.id, float32) > 0) {
    store.emplace(
        name, Array({file.view.substr(offset, 4 * shape.numel()), file.owner}, element_types()[0], shape));
    return;
  }
  if (bytes > static_cast<double>(kMaxUnpackedBytes)) {
    throw InputError(in_quotes(name), " would unpack to more than ", kMaxUnpackedBytes >> 30, " GiB");
  }
  store.emplace(name, read_npy(cached_file(path, name, [&](const Path& target) {
                  Tensor values = zeros(shape);
                  h5("H5Dread", set, float32, kDefault, kDefault, kDefault, values.mutable_address());
                  write_npy(target, values);
                })));
}

void add_group(Handle group, const std::string& prefix, int levels, const Path& path, const Bytes& file,
               Store& store) {
  struct {
    int storage;
    uint64_t links;
    int64_t order, mounted;
  } facts{};
  h5("H5Gget_info", group, &facts);
  for (uint64_t i = 0; i < facts.links; ++i) {
    char name[1024];
    h5<int64_t>("H5Lget_name_by_idx", group, &"."[0], /*by name*/ 0, /*in its own order*/ 2, i, &name[0],
                sizeof name, kDefault);
    const Opened member(h5<Handle>("H5Oopen", group, &name[0], kDefault));
    const int kind = h5("H5Iget_type", member.id);
    if (kind == kDataSet) add_data_set(member.id, prefix + name, path, file, store);
    if (kind == kGroup && levels > 0) {
      add_group(member.id, prefix + name + '/', levels - 1, path, file, store);
    }
  }
}

}  // namespace

bool has_hdf5() { return hdf5_library() != nullptr; }

Store read_hdf5(const Path& path) {
  h5("H5open");
  h5("H5Eset_auto2", kDefault, static_cast<void*>(nullptr),
     static_cast<void*>(nullptr));  // it prints no errors of its own
  const Opened file(h5<Handle>("H5Fopen", path.c_str(), /*read only*/ 0U, kDefault));
  Store store;
  add_group(file.id, "", /*levels=*/2, path, map_file(path), store);
  return store;
}

}  // namespace fg
