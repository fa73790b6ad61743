// Under nvcc a Span is a bare pointer. Here it knows its bounds, and checks every access.
#pragma once

#include <cstring>
#include <type_traits>

#include "engine/emu/memory.h"
#include "engine/emu/scheduler.h"
#include "engine/emu/traffic.h"

namespace fg::emu {

template <class T>
class Span {
  using Value = std::remove_const_t<T>;

  // What span[i] returns for a writable span. It tells a read from a write.
  class Element {
   public:
    Element(const Span& span, int64_t index) : span_(span), index_(index) {}
    Element(const Element&) = default;
    operator Value() const { return span_.load(index_); }  // NOLINT: stands in for a T&
    Element& operator=(const Value& value) {
      std::memcpy(span_.locate(index_, /*write=*/true), &value, sizeof value);
      return *this;
    }
    Element& operator=(const Element& other) { return *this = Value(other); }  // NOLINT: assigns the value
    Element& operator+=(const Value& value) { return *this = Value(*this) + value; }
    Element& operator-=(const Value& value) { return *this = Value(*this) - value; }
    Element& operator*=(const Value& value) { return *this = Value(*this) * value; }
    Element& operator/=(const Value& value) { return *this = Value(*this) / value; }

   private:
    Span span_;
    int64_t index_;
  };

 public:
  Span() = default;
  Span(T* data, int64_t size)
      : first_(reinterpret_cast<uintptr_t>(data)), begin_(first_), end_(first_ + size * sizeof(T)) {
    if ((first_ & kDeviceBit) != 0) host_address("Span", data, size * sizeof(T));
  }

  explicit operator bool() const { return begin_ != 0; }

  auto operator[](int64_t index) const {
    if constexpr (std::is_const_v<T>) {
      return load(index);
    } else {
      return Element(*this, index);
    }
  }

  // Moves element 0 and keeps the bounds.
  Span operator+(int64_t offset) const {
    Span moved = *this;
    moved.first_ += offset * sizeof(T);
    return moved;
  }

  // The same bytes as another type, such as a vector of four.
  template <class U>
  Span<U> as() const {
    Span<U> other;
    other.first_ = first_;
    other.begin_ = begin_;
    other.end_ = end_;
    return other;
  }

 private:
  template <class>
  friend class Span;

  Value load(int64_t index) const {
    Value value;
    std::memcpy(&value, locate(index, /*write=*/false), sizeof value);
    return value;
  }

  void* locate(int64_t index, bool write) const {
    const uintptr_t address = first_ + index * sizeof(T);
    if (!in_kernel || address < begin_ || address > end_ - sizeof(T) || end_ == 0 ||
        address % alignof(T) != 0) {
      refuse(address, write);
    }
    if ((address & kDeviceBit) == 0) check_shared_access(address, sizeof(T), write);
    if (counted_traffic != nullptr) note_access(begin_, address, sizeof(T), write);
    return reinterpret_cast<void*>(address & ~kDeviceBit);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(uintptr_t address, bool write) const {
    const char* access = write ? "write" : "read";
    const auto offset = static_cast<int64_t>(address - begin_);
    if (address % alignof(T) != 0) {
      fail(text("misaligned ", access, " of ", sizeof(T), " bytes at byte ", offset));
    }
    fail(text("out of bounds: ", access, " of element ", offset / int64_t{sizeof(T)}, " in a span of ",
              (end_ - begin_) / sizeof(T)));
  }

  uintptr_t first_ = 0, begin_ = 0, end_ = 0;
};

}  // namespace fg::emu
