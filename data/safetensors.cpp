#include "data/safetensors.h"

#include <algorithm>
#include <cstring>

#include "data/faults.h"
#include "data/json.h"
#include "engine/kernels.h"

namespace fg {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit

Array array_of(const Json& entry, Bytes data, const std::string& name) {
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
  if (begin > end || end > data.view.size()) throw InputError("the file is truncated. Copy it again.");
  data.view = data.view.substr(begin, end - begin);
  if (entry.at("shape").size() > kMaxRank) throw InputError("it has more than ", kMaxRank, " axes");
  Shape shape;
  for (const Json& size : entry.at("shape")) shape.push_back(size.get<int64_t>());
  if (const ElementType* type = element_type(entry.at("dtype").get<std::string>())) {
    return {data, *type, shape};
  }
  return Array::unreadable(shape,
                           text("the tensor ", in_quotes(name), " has the type ", excerpt(entry.at("dtype")),
                                ", which foregrad does not read. Save it as float32."));
}

}  // namespace

Safetensors read_safetensors(const Path& path) {
  Bytes bytes = map_file(path);
  uint64_t length = kMaxHeaderBytes + 1;
  if (bytes.view.size() >= 8) std::memcpy(&length, bytes.view.data(), 8);
  if (length > kMaxHeaderBytes) throw InputError(path, " is not a safetensors file");
  if (8 + length > bytes.view.size()) throw InputError(path, " is truncated. Copy it again.");
  const Json header = parse_json(bytes.view.substr(8, length), "the header of " + path.string());
  bytes.view.remove_prefix(8 + length);

  Safetensors file{path, {}, {}};
  for (const auto& [name, entry] : header.items()) {
    try {
      if (name == "__metadata__") {
        file.metadata = entry.get<Metadata>();
      } else {
        file.arrays.emplace(name, array_of(entry, bytes, name));
      }
    } catch (const InputError& error) {
      throw InputError(path, ", tensor ", in_quotes(name), ": ", error.what());
    } catch (const Json::exception&) {
      throw InputError(path, ": the entry ", in_quotes(name), " is damaged: ", excerpt(entry));
    }
  }
  return file;
}

Tensor Safetensors::tensor(const std::string& name) const {
  if (!arrays.contains(name)) throw InputError(path, " has no tensor ", name);
  return arrays.at(name).to_tensor();
}

TensorMap Safetensors::group(const std::string& prefix) const {
  TensorMap tensors;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) tensors[name.substr(prefix.size())] = array.to_tensor();
  }
  return tensors;
}

const std::string& Safetensors::note(const std::string& key) const {
  if (!metadata.contains(key)) throw InputError(path, " has no '", key, "' in its metadata");
  return metadata.at(key);
}

void write_safetensors(const Path& path, const TensorMap& tensors, const Metadata& metadata) {
  Json entries = Json::object();
  if (!metadata.empty()) entries["__metadata__"] = metadata;
  // With the 64-bit tensors first, every element is aligned, which other readers need.
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  std::stable_partition(ordered.begin(), ordered.end(),
                        [](const auto& entry) { return size_of(entry.second.dtype()) == 8; });
  int64_t offset = 0;
  for (const auto& [name, x] : ordered) {
    const int64_t size = x.numel() * size_of(x.dtype());
    entries[name] = {{"dtype", text(x.dtype() == DType::int64 ? 'I' : 'F', 8 * size_of(x.dtype()))},
                     {"shape", std::vector(x.shape().begin(), x.shape().end())},
                     {"data_offsets", {offset, offset + size}}};
    offset += size;
  }
  std::string header = dump(entries);
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();

  write_file(path, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(&length), sizeof length) << header;
    for (const auto& [name, x] : ordered) {
      const Tensor host = kernels::contiguous(x.to(Options{x.dtype(), Device::cpu}));
      out.write(static_cast<const char*>(host.address()), host.numel() * size_of(host.dtype()));
    }
  });
}

void add_group(TensorMap& all, const std::string& prefix, const TensorMap& tensors) {
  for (const auto& [name, x] : tensors) all[prefix + name] = x;
}

}  // namespace fg
