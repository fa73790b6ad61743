// NumPy's .npy format: a magic word, a version, a header in Python's syntax, and the raw elements.
#include <cstring>

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/store.h"
#include "engine/kernels.h"

namespace fg {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// The header is {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. It is searched, never evaluated.
std::string header_value(std::string_view header, const std::string& key, char opening, char closing) {
  const size_t begin = header.find(opening, header.find(':', header.find("'" + key + "'")));
  const size_t end = begin == std::string::npos ? begin : header.find(closing, begin + 1);
  if (end == std::string::npos) throw InputError("its header has no '", key, "', so the file is damaged");
  return std::string(header.substr(begin + 1, end - begin - 1));
}

Shape shape_in(std::string_view header) {
  Shape shape;
  for (const std::string& word : split_at(header_value(header, "shape", '(', ')'), ',')) {
    if (trimmed(word).empty()) continue;
    const auto size = parse_number(word.substr(0, word.find('L')));  // Python 2 wrote 3L
    if (!size || *size < 0 || *size > 0x1p48 || shape.rank() == kMaxRank) {
      throw InputError("its shape has more than ", kMaxRank, " axes or an impossible size, ",
                       in_quotes(word));
    }
    shape.push_back(static_cast<int64_t>(*size));
  }
  return shape;
}

// Of one length for any shape, so that it can be written last. The elements start at a multiple of 64.
std::string header_for(const Shape& shape, DType dtype = DType::float32) {
  std::string header = text("{'descr': '<", dtype == DType::int64 ? 'i' : 'f', size_of(dtype),
                            "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : shape) header += text(size, ", ");
  header += "), }";
  header.resize(128 - 11, ' ');
  return text(kMagic, '\1', '\0', static_cast<char>(header.size() + 1), '\0', header, '\n');
}

}  // namespace

Array numpy_array(Bytes elements, const std::string& type, const Shape& shape, bool column_major) {
  if (const ElementType* known = element_type(type)) {
    return {std::move(elements), *known, shape, column_major};
  }
  // Only other kinds of numbers keep their shape, since text and objects cannot be a matrix of features.
  const bool holds_numbers = type.find_first_of("fc") == 1;
  return Array::unreadable(
      holds_numbers ? shape : Shape(),
      text("its elements are ",
           type.starts_with("|O") ? "pickled Python objects" : "of type " + in_quotes(type),
           ". Save plain numbers: numpy.save(file, array.astype('<f4'))."));
}

Array parse_npy(Bytes file) {
  if (!file.view.starts_with(kMagic.substr(0, file.view.size()))) {
    throw InputError("it is not a .npy file",
                     file.view.starts_with("PK") ? " but a ZIP archive, such as .npz" : "",
                     ". Write it with numpy.save.");
  }
  uint32_t length = 0;
  const size_t length_bytes = file.view.size() > 6 && file.view[6] == 1 ? 2 : 4, begin = 8 + length_bytes;
  if (file.view.size() >= begin) std::memcpy(&length, &file.view[8], length_bytes);
  if (file.view.size() < begin + length) throw InputError("the file is truncated. Copy or make it again.");
  const std::string_view header = file.view.substr(begin, length);
  file.view.remove_prefix(begin + length);
  const bool column_major = header.find("True") != std::string::npos;
  return numpy_array(file, header_value(header, "descr", '\'', '\''), shape_in(header), column_major);
}

Array read_npy(const Path& path) {
  const Bytes file = map_file(path);
  return with_place(path, [&] {
    const Array array = parse_npy(file);
    array.require_readable();
    return array;
  });
}

void write_npy(const Path& path, const Tensor& x) {
  const Tensor host = kernels::contiguous(x.to(Options{x.dtype(), Device::cpu}));
  write_file(path, [&](std::ostream& out) {
    out << header_for(x.shape(), x.dtype());
    out.write(static_cast<const char*>(host.address()), host.numel() * size_of(host.dtype()));
  });
}

NpyWriter::NpyWriter(Path path) : path_(std::move(path)), out_(path_, std::ios::binary) {
  out_ << header_for({0, 0});
}

void NpyWriter::add(std::span<const float> row) {
  out_.write(reinterpret_cast<const char*>(row.data()), static_cast<std::streamsize>(row.size_bytes()));
  width_ = std::ssize(row);
  ++rows_;
}

void NpyWriter::finish() {
  out_.seekp(0) << header_for({rows_, width_});
  out_.close();
  if (!out_) throw Error("cannot write ", path_, ": ", std::strerror(errno));
}

}  // namespace fg
