#include "data/array.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "data/files.h"
#include "engine/kernels.h"

namespace fg {
namespace {

static_assert(std::endian::native == std::endian::little, "the file formats here are little-endian");

// 1 sign, 5 exponent and 10 fraction bits.
struct Float16 {
  explicit operator float() const {
    const uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size =
        exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                      : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
    return bits >> 15 ? -size : size;
  }
  uint16_t bits;
};

// The upper half of a float32.
struct BFloat16 {
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

template <class T>
struct BigEndian {
  template <class To>
  explicit operator To() const {
    std::array<char, sizeof(T)> little = bytes;
    std::ranges::reverse(little);
    return static_cast<To>(std::bit_cast<T>(little));
  }
  std::array<char, sizeof(T)> bytes;
};

template <class T, class To = float>
void convert(const char* from, int64_t step_bytes, int64_t count, To* to) {
  if (std::is_same_v<T, To> && step_bytes == sizeof(T)) {
    std::memcpy(to, from, count * sizeof(T));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    T element;
    std::memcpy(&element, from + i * step_bytes, sizeof element);  // it may not be aligned
    to[i] = static_cast<To>(element);
  }
}

template <class T, class To>
void copy_as(const char* from, int64_t step_bytes, int64_t count, void* to) {
  convert<T>(from, step_bytes, count, static_cast<To*>(to));
}

constexpr ElementType kTypes[] = {
    {"<f4", "F32", 4, convert<float>},
    {"<f8", "F64", 8, convert<double>, DType::float64, copy_as<double, double>},
    {"<f2", "F16", 2, convert<Float16>},
    {"", "BF16", 2, convert<BFloat16>},
    {"<i8", "I64", 8, convert<int64_t>, DType::int64, copy_as<int64_t, int64_t>},
    {"<i4", "I32", 4, convert<int32_t>},
    {"<i2", "I16", 2, convert<int16_t>},
    {"|i1", "I8", 1, convert<int8_t>},
    {"<u8", "U64", 8, convert<uint64_t>},
    {"<u4", "U32", 4, convert<uint32_t>},
    {"<u2", "U16", 2, convert<uint16_t>},
    {"|u1", "U8", 1, convert<uint8_t>},
    {"|b1", "BOOL", 1, convert<uint8_t>},
    {">f4", "", 4, convert<BigEndian<float>>},
    {">f8", "", 8, convert<BigEndian<double>>, DType::float64, copy_as<BigEndian<double>, double>},
    {">f2", "", 2, convert<BigEndian<Float16>>},
    {">i8", "", 8, convert<BigEndian<int64_t>>, DType::int64, copy_as<BigEndian<int64_t>, int64_t>},
    {">i4", "", 4, convert<BigEndian<int32_t>>},
    {">i2", "", 2, convert<BigEndian<int16_t>>},
    {">u8", "", 8, convert<BigEndian<uint64_t>>},
    {">u4", "", 4, convert<BigEndian<uint32_t>>},
    {">u2", "", 2, convert<BigEndian<uint16_t>>},
};

Shape reversed(const Shape& shape) {
  Shape result;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) result.push_back(shape[axis]);
  return result;
}

void require_possible(const Shape& shape) {
  double bound = 1;  // in floating point, since a damaged shape may overflow
  for (const int64_t size : shape) bound *= size < 0 ? INFINITY : std::max(1.0, static_cast<double>(size));
  if (bound > 0x1p48) throw InputError("the shape ", shape, " is impossible, so the file is damaged");
}

Bytes bytes_of(const Tensor& x) {
  const auto host = std::make_shared<Tensor>(kernels::contiguous(x.to(Options{})));
  return {{reinterpret_cast<const char*>(host->data<float>()), x.numel() * sizeof(float)}, host};
}

}  // namespace

const ElementType* element_type(std::string_view name) {
  for (const ElementType& type : kTypes) {
    if (!name.empty() && (name == type.numpy_name || name == type.safetensors_name)) return &type;
  }
  return nullptr;
}

Array::Array(Bytes bytes, const ElementType& type, const Shape& shape, bool column_major)
    : bytes_(std::move(bytes)), type_(&type), shape_(shape) {
  require_possible(shape);
  const int64_t needed = shape.numel() * type.size, present = std::ssize(bytes_.view);
  if (needed < present && bytes_.view.substr(needed).starts_with("\x93NUMPY")) {
    throw InputError("it holds several arrays, one after another. Join them, and save them as one.");
  }
  if (needed != present) {
    throw InputError("the shape ", shape, " needs ", needed, " bytes but has ", present, ", so the file is ",
                     present < needed ? "truncated" : "damaged", ". Copy or make it again.");
  }
  strides_ = column_major ? reversed(contiguous_strides(reversed(shape))) : contiguous_strides(shape);
}

Array::Array(Bytes bytes, const ElementType& type, const Shape& shape, const Shape& strides, int64_t offset)
    : bytes_(std::move(bytes)), type_(&type), shape_(shape), strides_(strides) {
  require_possible(shape);
  const int64_t present = std::ssize(bytes_.view) / type.size;
  bool is_possible = offset >= 0 && strides.rank() == shape.rank();
  auto last = static_cast<double>(offset);  // in floating point, since damaged strides may overflow
  for (int axis = 0; is_possible && axis < shape.rank(); ++axis) {
    is_possible = strides[axis] >= 0 && strides[axis] <= int64_t{1} << 48;
    last += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
  }
  if (!is_possible || shape.numel() > present ||
      (shape.numel() > 0 && last >= static_cast<double>(present))) {
    throw InputError(
        "an array of shape ", shape,
        " reaches past its storage, or repeats it. Save it with contiguous(), or copy the file again.");
  }
  if (shape.numel() > 0) bytes_.view.remove_prefix(offset * type.size);
}

Array::Array(int64_t rows, int64_t cols, std::function<void(int64_t, float*)> read,
             std::function<int64_t(int64_t)> look_back)
    : shape_{rows, cols}, read_(std::move(read)), look_back_(std::move(look_back)) {}

Array::Array(const Tensor& x) : Array(bytes_of(x), kTypes[0], x.shape()) {}

Array Array::unreadable(const Shape& shape, const std::string& reason) {
  require_possible(shape);
  Array array(0, 0, nullptr);
  array.shape_ = array.strides_ = shape;
  array.why_unreadable_ = reason;
  return array;
}

void Array::require_readable() const {
  if (!why_unreadable_.empty()) throw InputError(why_unreadable_);
}

Array Array::transposed() const {
  Array result = *this;
  result.shape_ = reversed(shape_);
  result.strides_ = reversed(strides_);
  return result;
}

Array Array::without(int axis, int64_t index) const {
  Array result = *this;
  if (index > 0) result.bytes_.view.remove_prefix(index * strides_[axis] * type_->size);
  result.shape_ = result.strides_ = {};
  for (int kept = 0; kept < shape_.rank(); ++kept) {
    if (kept == axis) continue;
    result.shape_.push_back(shape_[kept]);
    result.strides_.push_back(strides_[kept]);
  }
  return result;
}

// Calls visit(first byte, bytes between elements, count) for each run of elements along the last axis.
template <class Visit>
void Array::for_each_line(int axis, int64_t offset, const Visit& visit) const {
  if (axis + 1 < shape_.rank()) {
    for (int64_t i = 0; i < shape_[axis]; ++i) for_each_line(axis + 1, offset + i * strides_[axis], visit);
    return;
  }
  const int64_t count = axis < shape_.rank() ? shape_[axis] : 1;
  visit(bytes_.view.data() + offset * type_->size, strides_[axis] * type_->size, count);
}

Tensor Array::to_tensor() const {
  require_readable();
  Tensor x(shape_, {type_ != nullptr ? type_->dtype : DType::float32});
  if (x.numel() == 0) return x;
  if (read_) {
    for (int64_t row = 0; row < rows(); ++row) read_(row, x.mutable_data<float>() + row * cols());
    return x;
  }
  int64_t done = 0;
  for_each_line(0, 0, [&](const char* from, int64_t step_bytes, int64_t count) {
    if (type_->copy != nullptr) {
      type_->copy(from, step_bytes, count, static_cast<char*>(x.mutable_address()) + done * type_->size);
    } else {
      type_->convert(from, step_bytes, count, x.mutable_data<float>() + done);
    }
    done += count;
  });
  return x;
}

void Array::read_row(int64_t row, float* to) const {
  require_readable();
  if (read_) return read_(row, to);
  type_->convert(bytes_.view.data() + row * strides_[0] * type_->size, strides_[1] * type_->size, cols(), to);
}

std::vector<float> Array::row(int64_t row) const {
  std::vector<float> values(cols());
  read_row(row, values.data());
  return values;
}

}  // namespace fg
