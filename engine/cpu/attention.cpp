// Attention, one head of one sample at a time, so that its scores stay in the cache from product to product.
// The maths is derived beside attention in autograd/fused_ops.cpp. The plain and the tuned version take the
// same steps, and differ in who takes them.
#include "engine/backend.h"
#include "engine/cpu/gemm.h"
#include "engine/cpu/softmax.h"

namespace fg {
namespace {

using namespace cpu;

template <class T>
struct Plain {
  static constexpr auto product = multiply_plain<T>;
  static void softmax(WriteMatrix<T> s, T scale) {
    for (int64_t r = 0; r < s.rows; ++r) softmax_row_plain(s.cols, scale, s.row(r), s.row(r));
  }
  static void softmax_backward(ReadMatrix<T> p, WriteMatrix<T> dp, T scale) {
    for (int64_t r = 0; r < p.rows; ++r) {
      softmax_row_backward_plain(p.cols, scale, p.row(r), dp.row(r), dp.row(r));
    }
  }
  static void drop(ReadMatrix<T> x, const T* keep, WriteMatrix<T> out) {
    for (int64_t i = 0; i < x.rows * x.cols; ++i) out.data[i] = x.data[i] * keep[i];
  }
  static void for_each_head(int64_t count, const std::function<void(int64_t)>& body) {
    for (int64_t index = 0; index < count; ++index) body(index);
  }
};

template <class T>
struct Tuned {
  static constexpr auto product = multiply<T>;
  static void softmax(WriteMatrix<T> s, T scale) {
    vectorised([&] {
      for (int64_t r = 0; r < s.rows; ++r) softmax_row(s.cols, scale, s.row(r), s.row(r));
    });
  }
  static void softmax_backward(ReadMatrix<T> p, WriteMatrix<T> dp, T scale) {
    vectorised([&] {
      for (int64_t r = 0; r < p.rows; ++r) {
        softmax_row_backward(p.cols, scale, p.row(r), dp.row(r), dp.row(r));
      }
    });
  }
  static void drop(ReadMatrix<T> x, const T* keep, WriteMatrix<T> out) {
    vectorised([&] { Plain<T>::drop(x, keep, out); });
  }
  static constexpr auto for_each_head = parallel_tasks;
};

// This thread's room for one head's [N, M] scores.
template <class T>
WriteMatrix<T> scratch(int64_t rows, int64_t cols) {
  thread_local std::vector<T> room;
  if (std::ssize(room) < rows * cols) room.resize(rows * cols);
  return {room.data(), rows, cols, cols, 1};
}

// P with dropout applied, in the scratch room if there is any to apply.
template <class Steps, class T>
ReadMatrix<T> dropped(ReadMatrix<T> p, const T* keep) {
  if (keep == nullptr) return p;
  const WriteMatrix<T> out = scratch<T>(p.rows, p.cols);
  Steps::drop(p, keep, out);
  return read_only(out);
}

template <class T>
const T* keep_of(const AttentionInputs& in, int64_t index) {
  return in.keep.defined() ? read_matrices<T>(in.keep)[index].data : nullptr;
}

template <class Steps, class T>
void forward(const AttentionInputs& in, Tensor& probabilities, Tensor& output) {
  const auto q = read_matrices<T>(in.q), k = read_matrices<T>(in.k), v = read_matrices<T>(in.v);
  const auto p = write_matrices<T>(probabilities), y = write_matrices<T>(output);
  const int64_t heads = in.heads;
  Steps::for_each_head(probabilities.size(0), [&](int64_t i) {
    Steps::product(q.head(i, heads), k.head(i, heads).transposed(), nullptr, p[i]);
    for (int64_t query = 0; in.causal && query + 1 < std::min(p[i].rows + 1, p[i].cols); ++query) {
      std::fill(p[i].row(query) + query + 1, p[i].row(query + 1), -INFINITY);
    }
    Steps::softmax(p[i], T(in.scale()));
    Steps::product(dropped<Steps>(read_only(p[i]), keep_of<T>(in, i)), v.head(i, heads), nullptr,
                   y.head(i, heads));
  });
}

template <class Steps, class T>
void backward(const AttentionInputs& in, const Tensor& probabilities, const Tensor& doutput, Tensor& dquery,
              Tensor& dkey, Tensor& dvalue) {
  const auto q = read_matrices<T>(in.q), k = read_matrices<T>(in.k), v = read_matrices<T>(in.v);
  const auto p = read_matrices<T>(probabilities), dy = read_matrices<T>(doutput);
  const auto dq = write_matrices<T>(dquery), dk = write_matrices<T>(dkey), dv = write_matrices<T>(dvalue);
  const int64_t heads = in.heads;
  Steps::for_each_head(probabilities.size(0), [&](int64_t i) {
    const T* keep = keep_of<T>(in, i);
    Steps::product(dropped<Steps>(p[i], keep).transposed(), dy.head(i, heads), nullptr, dv.head(i, heads));

    const WriteMatrix<T> ds = scratch<T>(p[i].rows, p[i].cols);
    Steps::product(dy.head(i, heads), v.head(i, heads).transposed(), nullptr, ds);
    if (keep != nullptr) Steps::drop(read_only(ds), keep, ds);
    Steps::softmax_backward(p[i], ds, T(in.scale()));

    Steps::product(read_only(ds), k.head(i, heads), nullptr, dq.head(i, heads));
    Steps::product(read_only(ds).transposed(), q.head(i, heads), nullptr, dk.head(i, heads));
  });
}

}  // namespace

template <>
void Reference::attention(const AttentionInputs& in, Out p, Out y) const {
  with_element_type(y, [&]<class T>() { forward<Plain<T>, T>(in, p, y); });
}

template <>
void Reference::attention_backward(const AttentionInputs& in, In p, In dy, Out dq, Out dk, Out dv) const {
  with_element_type(p, [&]<class T>() { backward<Plain<T>, T>(in, p, dy, dq, dk, dv); });
}

template <>
void Cpu::attention(const AttentionInputs& in, Out p, Out y) const {
  with_element_type(y, [&]<class T>() { forward<Tuned<T>, T>(in, p, y); });
}

template <>
void Cpu::attention_backward(const AttentionInputs& in, In p, In dy, Out dq, Out dk, Out dv) const {
  with_element_type(p, [&]<class T>() { backward<Tuned<T>, T>(in, p, dy, dq, dk, dv); });
}

}  // namespace fg
