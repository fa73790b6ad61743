// The data sets of an HDF5 file.
#include "data/faults.h"
#include "data/stores/hdf5_library.h"
#include "data/stores/store.h"

namespace fg::hdf5 {
namespace {

// From HDF5's headers.
constexpr int kGroup = 2, kDataSet = 5, kFloatClass = 1, kChunked = 2, kVirtual = 3;

constexpr int kMaxGroupDepth = 8, kMaxVirtualDepth = 4;
constexpr int64_t kMaxObjects = 1'000'000;

Handle open_file(const Path& path) {
  return call<Handle>("H5Fopen", path.c_str(), /*read only*/ 0U, kDefault);
}

// An external link leads into another file than the one that was opened.
Path file_of(Handle object) { return call_for_name("H5Fget_name", object); }

Shape shape_of(Handle set) {
  const Opened space(call<Handle>("H5Dget_space", set));
  uint64_t sizes[32];
  const int rank = call("H5Sget_simple_extent_dims", space.id, &sizes[0], static_cast<uint64_t*>(nullptr));
  if (rank > kMaxRank) throw InputError("it has more than ", kMaxRank, " axes");
  Shape shape;
  double count = 1;  // in floating point, since it may overflow
  for (const uint64_t size : std::span(sizes, rank)) {
    shape.push_back(static_cast<int64_t>(size));
    count *= static_cast<double>(std::max<uint64_t>(size, 1));
  }
  if (count > 0x1p46) throw InputError("its shape, ", shape, ", is impossibly large");
  return shape;
}

void require_filters(Handle properties) {
  for (int i = 0; i < call("H5Pget_nfilters", properties); ++i) {
    char name[256] = {};
    unsigned flags = 0, abilities = 0;
    size_t parameters = 0;
    const int filter = call("H5Pget_filter2", properties, static_cast<unsigned>(i), &flags, &parameters,
                            static_cast<unsigned*>(nullptr), sizeof name, &name[0], &abilities);
    if (reinterpret_cast<int (*)(int)>(symbol("H5Zfilter_avail"))(filter) > 0) continue;
    throw InputError(
        "it is compressed with the filter ", in_quotes(name), " (number ", filter,
        "), which the installed HDF5 library lacks. Write it with compression='gzip', or name a folder "
        "with that filter's plugin in HDF5_PLUGIN_PATH.");
  }
}

void require_all_chunks(Handle set, Handle properties, const Shape& shape) {
  uint64_t sizes[kMaxRank];
  call("H5Pget_chunk", properties, shape.rank(), &sizes[0]);
  uint64_t needed = 1, written = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) needed *= (shape[axis] + sizes[axis] - 1) / sizes[axis];
  const Opened space(call<Handle>("H5Dget_space", set));
  call("H5Dget_num_chunks", set, space.id, &written);
  if (written >= needed) return;
  throw InputError("only ", written, " of its ", needed, " chunks were ever written. Extract it again.");
}

// Where the library looks for it: beside the file that names it, and then in the working folder.
Path virtual_source(const Path& holder, const Path& name) {
  if (name == ".") return holder;
  for (const Path& place : {holder.parent_path() / name, holder.parent_path() / name.filename(), name}) {
    if (fs::is_regular_file(place)) return place;
  }
  throw InputError("it is a virtual data set, and its source ", in_quotes(name),
                   " is missing. Copy that file too.");
}

// Throws unless every element was written and can be read.
// Returns words that change whenever a file does that a virtual data set draws on.
std::string require_written(Handle set, int depth = 0) {
  const Shape shape = shape_of(set);
  if (shape.numel() == 0) return "";
  const Opened properties(call<Handle>("H5Dget_create_plist", set));
  if (call("H5Pget_external_count", properties.id) > 0) {
    throw InputError(
        "its elements lie in raw files of their own, which foregrad does not read. Write it without "
        "external=.");
  }
  const int layout = call("H5Pget_layout", properties.id);
  if (layout != kVirtual) {
    if (call<uint64_t>("H5Dget_storage_size", set) == 0) {
      throw InputError("it was made but never written. Extract it again.");
    }
    if (layout == kChunked) require_all_chunks(set, properties.id, shape);
    require_filters(properties.id);
    return "";
  }

  if (depth == kMaxVirtualDepth) {
    throw InputError("its virtual data sets are nested more than ", kMaxVirtualDepth, " deep");
  }
  size_t parts = 0;
  call("H5Pget_virtual_count", properties.id, &parts);
  int64_t covered = 0;
  std::string versions;
  for (size_t i = 0; i < parts; ++i) {
    const Path path =
        virtual_source(file_of(set), call_for_name("H5Pget_virtual_filename", properties.id, i));
    const std::string name = call_for_name("H5Pget_virtual_dsetname", properties.id, i);
    const Opened file(open_file(path));
    const Opened source(call<Handle>("H5Dopen2", file.id, name.c_str(), kDefault));
    versions += require_written(source.id, depth + 1);
    versions += text('|', static_cast<int64_t>(fs::last_write_time(path).time_since_epoch().count()));
    const Opened part(call<Handle>("H5Pget_virtual_vspace", properties.id, i));
    covered += call<int64_t>("H5Sget_select_npoints", part.id);
  }
  if (covered < shape.numel()) {
    throw InputError("it is a virtual data set, and only ", covered, " of its ", shape.numel(),
                     " elements have a source");
  }
  return versions;
}

// A contiguous data set counts as written from its first write on, so only its values show where the writer
// stopped: it has no row of zeros, and then nothing else for a tenth of its length or more.
void require_finished(const Array& array) {
  constexpr int64_t kLeastRows = 8;
  if (array.shape().rank() != 2 || array.shape().numel() == 0) return;
  const auto is_blank = [&](int64_t row) { return std::ranges::count(array.row(row), 0) == array.cols(); };
  int64_t written = array.rows();
  while (written > 0 && is_blank(written - 1)) --written;
  if (written == 0 || array.rows() - written < std::max(kLeastRows, array.rows() / 10)) return;
  for (int64_t row = 0; row < written; ++row) {
    if (is_blank(row)) return;
  }
  throw InputError(
      "it holds only zeros from row ", written, " of ", array.rows(),
      " on, so those rows were never written. Extract it again, or cut them off if they are padding.");
}

class Reader {
 public:
  void add_group(Handle group, const std::string& prefix, int depth) {
    struct {
      int storage;
      uint64_t links;
      int64_t order, mounted;
    } facts{};
    call("H5Gget_info", group, &facts);
    for (uint64_t i = 0; i < facts.links; ++i) {
      if (++objects_ > kMaxObjects) {
        throw Error("an HDF5 file has more than ", kMaxObjects, " groups and data sets");
      }
      char name[1024];
      call<int64_t>("H5Lget_name_by_idx", group, &"."[0], /*by name*/ 0, /*in its own order*/ 2, i, &name[0],
                    sizeof name, kDefault);
      add_member(group, name, prefix + name, depth);
    }
  }

  Store store;

 private:
  void add_member(Handle group, const char* name, const std::string& full_name, int depth) {
    Shape shape{kUnknownSize, kUnknownSize};
    try {
      const Opened member(call<Handle>("H5Oopen", group, name, kDefault));
      const int kind = call("H5Iget_type", member.id);
      if (kind == kGroup && depth < kMaxGroupDepth) add_group(member.id, full_name + '/', depth + 1);
      if (kind != kDataSet) return;
      const Opened type(call<Handle>("H5Dget_type", member.id));
      if (call("H5Tget_class", type.id) > kFloatClass) {
        store.emplace(full_name,
                      Array::unreadable({}, "its elements are not plain numbers. Write it as float32."));
        return;
      }
      shape = shape_of(member.id);
      const Array array = read(member.id, type.id, shape);
      require_finished(array);
      store.emplace(full_name, array);
    } catch (const InputError& error) {
      store.emplace(full_name, Array::unreadable(shape, error.what()));
    }
  }

  Array read(Handle set, Handle type, const Shape& shape) {
    const std::string versions = require_written(set);
    const Path path = file_of(set);
    if (!files_.contains(path)) files_.emplace(path, map_file(path));
    const Bytes& file = files_.at(path);
    const Handle float32 = *static_cast<Handle*>(symbol("H5T_IEEE_F32LE_g"));
    const auto size = static_cast<uint64_t>(4 * shape.numel());
    const auto offset = call<uint64_t>("H5Dget_offset", set);  // the largest number, unless it is contiguous
    if (offset < file.view.size() && call("H5Tequal", type, float32) > 0) {
      return {{file.view.substr(offset, size), file.owner}, *element_type("F32"), shape};
    }
    if (size > kMaxUnpackedBytes) {
      throw InputError("it would unpack to more than ", kMaxUnpackedBytes >> 30, " GiB");
    }
    return read_npy(cached_file(path, call_for_name("H5Iget_name", set) + versions, [&](const Path& target) {
      Tensor values = zeros(shape);
      call("H5Dread", set, float32, kDefault, kDefault, kDefault, values.mutable_address());
      write_npy(target, values);
    }));
  }

  static constexpr int64_t kUnknownSize = 1 << 20;  // what cannot be opened may be a matrix of features

  std::map<Path, Bytes> files_;
  int64_t objects_ = 0;
};

}  // namespace
}  // namespace fg::hdf5

namespace fg {

bool has_hdf5() { return hdf5::find_symbol("H5open") != nullptr; }

Store read_hdf5(const Path& path) {
  hdf5::call("H5open");
  void* const no_printer = nullptr;
  hdf5::call("H5Eset_auto2", hdf5::kDefault, no_printer, no_printer);
  const hdf5::Opened file(hdf5::open_file(path));
  hdf5::Reader reader;
  reader.add_group(file.id, "", 0);
  return reader.store;
}

}  // namespace fg
