// Sizes or strides of a tensor, held inline so that making a view allocates nothing.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>

namespace fg {

inline constexpr int kMaxRank = 8;

class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes);

  int rank() const { return rank_; }
  int64_t& operator[](int axis) { return sizes_[axis]; }
  int64_t operator[](int axis) const { return sizes_[axis]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  void push_back(int64_t size);
  int axis(int axis) const;  // checks the range, and turns -1 into the last axis
  int64_t numel() const;
  Shape with(int axis, int64_t size) const;
  Shape first(int count) const;
  Shape from(int axis) const;
  Shape position_of(int64_t index) const;  // of the element that is `index` in row-major order

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace fg
