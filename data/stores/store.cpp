#include "data/stores/store.h"

#include "data/faults.h"
#include "data/safetensors.h"

namespace fg {
namespace {

// PyTorch's archives have one top folder, with data.pkl and data/<storage>.
Store arrays_in_zip(const Path& path) {
  const std::map<std::string, Bytes> members = read_zip(path);
  Store store;
  for (const auto& [name, bytes] : members) {
    if (name.ends_with(".npy")) store.emplace(name.substr(0, name.size() - 4), parse_npy(bytes));
    if (!name.ends_with("/data.pkl")) continue;
    const std::string folder = name.substr(0, name.size() - 4) + '/';
    return parse_pickle(bytes, [&](const std::string& id) {
      if (!members.contains(folder + id)) throw InputError("the storage ", in_quotes(id), " is missing");
      return members.at(folder + id);
    });
  }
  return store;
}

}  // namespace

Store read_store(const Path& path) {
  const Bytes file = map_file(path);
  if (has_extension(path, "safetensors")) return read_safetensors(path).arrays;
  try {
    if (file.view.starts_with("PK")) return arrays_in_zip(path);
    if (file.view.starts_with("\x89HDF") || has_extension(path, "h5 hdf5")) return read_hdf5(path);
    if (file.view.starts_with('\x80') || has_extension(path, "pkl pickle pt pth tar")) {
      return parse_pickle(file, {});
    }
    return {{"", has_extension(path, "csv tsv") ? read_table(path) : parse_npy(file)}};
  } catch (const InputError& error) {
    throw InputError(std::string_view(error.what()).starts_with(path.string()) ? "" : path.string() + ": ",
                     error.what());
  }
}

}  // namespace fg
