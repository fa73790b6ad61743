// One element of a pooling and of its gradient, for the reference and for a GPU. Images are [pixels,
// channels]. `winners` has the shape of y, and holds the tap at which each maximum was found. It is null for
// an average.
#pragma once

#include <cmath>

#include "engine/patches.h"

namespace fg {

template <class T>
FG_HOST_DEVICE void pool_element(const Patches& patches, int64_t channels, int64_t at, const T* x, T* winners,
                                 T* y) {
  // <lab 11 pool>
  T total = 0, largest = 0;
  int64_t winner = -1;
  patches.each_tap(at / channels, [&](int64_t tap, int64_t input) {
    const T value = x[input * channels + at % channels];
    total += value;
    if (winner < 0 || value > largest || std::isnan(value)) {
      largest = value;
      winner = tap;
    }
  });
  y[at] = winners ? largest : total / T(patches.taps());
  if (winners) winners[at] = T(winner);
  // </lab>
}

// Each element of dx collects from the patches that it lies in, so no two threads write to one place.
template <class T>
FG_HOST_DEVICE T pool_gradient(const Patches& patches, int64_t channels, int64_t at, const T* winners,
                               const T* dy) {
  T total = 0;
  for (int64_t tap = 0; tap < patches.taps(); ++tap) {
    const int64_t output = patches.output_of(at / channels, tap);
    const int64_t from = output * channels + at % channels;
    if (output >= 0 && (!winners || winners[from] == T(tap))) total += dy[from];
  }
  return winners ? total : total / T(patches.taps());
}

}  // namespace fg
