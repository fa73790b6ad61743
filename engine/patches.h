// Where the patches of a convolution or a pooling lie. The pixels of a batch are numbered image by image and
// row by row. Each output pixel has a patch, and each tap of the patch reads one input pixel, or padding.
#pragma once

#include "engine/host_device.h"

namespace fg {

// A patch sliding along one axis. -1 stands for "none".
struct Slide {
  Slide(int64_t inputs, int64_t size, int64_t stride = 1, int64_t padding = 0, int64_t dilation = 1)
      : inputs(inputs), size(size), stride(stride), padding(padding), dilation(dilation) {
    const int64_t span = (size - 1) * dilation + 1;
    outputs = (inputs + 2 * padding - span) / stride + 1;
  }

  FG_HOST_DEVICE int64_t input_of(int64_t output, int64_t tap) const {
    // <lab 11 input_of>
    const int64_t input = output * stride - padding + tap * dilation;
    return input >= 0 && input < inputs ? input : -1;
    // </lab>
  }

  // The reverse: the output that reads this input through this tap.
  FG_HOST_DEVICE int64_t output_of(int64_t input, int64_t tap) const {
    const int64_t start = input + padding - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < outputs ? start / stride : -1;
  }

  // Whether this output's taps are neighbours, and none is padding.
  bool is_unbroken(int64_t output) const {
    return dilation == 1 && input_of(output, 0) >= 0 && input_of(output, size - 1) >= 0;
  }

  int64_t inputs, size, stride, padding, dilation, outputs = 0;
};

struct Patches {
  FG_HOST_DEVICE int64_t taps() const { return down.size * across.size; }
  FG_HOST_DEVICE int64_t inputs() const { return down.inputs * across.inputs; }  // of one image
  FG_HOST_DEVICE int64_t outputs() const { return down.outputs * across.outputs; }

  FG_HOST_DEVICE int64_t input_of(int64_t output, int64_t tap) const {
    const int64_t row = down.input_of(output % outputs() / across.outputs, tap / across.size);
    const int64_t col = across.input_of(output % across.outputs, tap % across.size);
    return row < 0 || col < 0 ? -1 : output / outputs() * inputs() + row * across.inputs + col;
  }

  FG_HOST_DEVICE int64_t output_of(int64_t input, int64_t tap) const {
    const int64_t row = down.output_of(input % inputs() / across.inputs, tap / across.size);
    const int64_t col = across.output_of(input % across.inputs, tap % across.size);
    return row < 0 || col < 0 ? -1 : input / inputs() * outputs() + row * across.outputs + col;
  }

  // Calls body(tap, input_of(output, tap)) for the taps that are not padding, and divides only once.
  template <class Body>
  FG_HOST_DEVICE void each_tap(int64_t output, const Body& body) const {
    const int64_t first = output / outputs() * inputs();
    const int64_t top = output % outputs() / across.outputs, left = output % across.outputs;
    for (int64_t i = 0; i < down.size; ++i) {
      const int64_t row = down.input_of(top, i);
      for (int64_t j = 0; row >= 0 && j < across.size; ++j) {
        const int64_t col = across.input_of(left, j);
        if (col >= 0) body(i * across.size + j, first + row * across.inputs + col);
      }
    }
  }

  Slide down, across;
};

}  // namespace fg
