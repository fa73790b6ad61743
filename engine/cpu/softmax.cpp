#include "engine/cpu/softmax.h"

#include "engine/backend.h"
#include "engine/cpu/matrix.h"

namespace fg {

using namespace cpu;

template <>
void Reference::softmax(In x, Out y) const {
  with_element_type(x, [&]<class T>() {
    const auto in = read_matrix<T>(x);
    const auto out = write_matrix<T>(y);
    for (int64_t r = 0; r < in.rows; ++r) softmax_row_plain<T>(in.cols, 1, in.row(r), out.row(r));
  });
}

template <>
void Reference::softmax_backward(In y, In dy, Out dx) const {
  with_element_type(y, [&]<class T>() {
    const auto p = read_matrix<T>(y), dp = read_matrix<T>(dy);
    const auto out = write_matrix<T>(dx);
    for (int64_t r = 0; r < p.rows; ++r) {
      softmax_row_backward_plain<T>(p.cols, 1, p.row(r), dp.row(r), out.row(r));
    }
  });
}

template <>
void Cpu::softmax(In x, Out y) const {
  with_element_type(x, [&]<class T>() {
    const auto in = read_matrix<T>(x);
    const auto out = write_matrix<T>(y);
    parallel_rows(in.rows, in.cols, [&](int64_t r) { softmax_row<T>(in.cols, 1, in.row(r), out.row(r)); });
  });
}

template <>
void Cpu::softmax_backward(In y, In dy, Out dx) const {
  with_element_type(y, [&]<class T>() {
    const auto p = read_matrix<T>(y), dp = read_matrix<T>(dy);
    const auto out = write_matrix<T>(dx);
    parallel_rows(p.rows, p.cols,
                  [&](int64_t r) { softmax_row_backward<T>(p.cols, 1, p.row(r), dp.row(r), out.row(r)); });
  });
}

}  // namespace fg
