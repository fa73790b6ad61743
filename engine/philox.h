// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", SC 2011).
// It has no state: random bits are a hash of where they are needed. So every device, thread count and
// split of a batch sees the same numbers, and dropout's backward pass draws its mask again.
#pragma once

#include <variant>

#include "engine/host_device.h"

namespace fg::detail {

struct RandomWords {
  uint32_t word[4];
};

inline constexpr int kPhiloxRounds = 10;
inline constexpr uint32_t kPhiloxFactorA = 0xD2511F53, kPhiloxFactorC = 0xCD9E8D57;
inline constexpr uint32_t kPhiloxStepLow = 0x9E3779B9, kPhiloxStepHigh = 0xBB67AE85;

FG_HOST_DEVICE RandomWords philox(uint64_t key, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  auto key_low = static_cast<uint32_t>(key), key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const uint64_t first = uint64_t{kPhiloxFactorA} * a, second = uint64_t{kPhiloxFactorC} * c;
    a = static_cast<uint32_t>(second >> 32) ^ b ^ key_low;
    b = static_cast<uint32_t>(second);
    c = static_cast<uint32_t>(first >> 32) ^ d ^ key_high;
    d = static_cast<uint32_t>(first);
    key_low += kPhiloxStepLow;
    key_high += kPhiloxStepHigh;
  }
  return {{a, b, c, d}};
}

// Names one random tensor.
struct RandomKey {
  uint64_t seed = 0;
  uint32_t batch = 0;         // the number of the batch in training
  uint32_t site = 0;          // the number of the random op within that batch's forward pass
  uint32_t first_sample = 0;  // where the tensor's axis 0 starts in the whole batch
  // A graph repeats its kernels' arguments, so there they read `batch` from device memory.
  const int64_t* batch_on_device = nullptr;

  FG_HOST_DEVICE uint32_t batch_now() const {
#ifdef __CUDACC__
    if (batch_on_device != nullptr) return static_cast<uint32_t>(*batch_on_device);
#endif
    return batch;
  }

  // The words of elements 4 * quad to 4 * quad + 3 of one sample.
  FG_HOST_DEVICE RandomWords words(int64_t sample, int64_t quad) const {
    return philox(seed, static_cast<uint32_t>(quad), first_sample + static_cast<uint32_t>(sample), site,
                  batch_now());
  }
  FG_HOST_DEVICE uint64_t bits(int64_t sample, int64_t quad) const {
    const RandomWords four = words(sample, quad);
    return uint64_t{four.word[0]} << 32 | four.word[1];
  }
  FG_HOST_DEVICE uint32_t word(int64_t sample, int64_t element) const {
    const RandomWords four = words(sample, element / 4);
    return element % 4 < 2 ? (element % 2 == 0 ? four.word[0] : four.word[1])
                           : (element % 2 == 0 ? four.word[2] : four.word[3]);
  }
};

// This thread's place in its draws (random.cpp).
RandomKey next_random_key();
RandomKey upcoming_random_key();  // the same, without using it up
void continue_draws_from(RandomKey upcoming);

}  // namespace fg::detail

namespace fg::fn {

// What the random kernel runs: out = f(x, word).

// In [0, 1). It keeps 24 bits, which float32 holds exactly.
struct Uniform {
  template <class T>
  FG_HOST_DEVICE T operator()(T, uint32_t word) const {
    return T(static_cast<int32_t>(word >> 8)) * T(0x1p-24);
  }
};

// 0 with probability `rate`, else x / (1 - rate), which keeps the mean.
struct Drop {
  explicit Drop(double rate) : threshold(static_cast<uint32_t>(rate * 0x1p32)), scale(1 / (1 - rate)) {}

  template <class T>
  FG_HOST_DEVICE T operator()(T x, uint32_t word) const {
    return x * (word < threshold ? T(0) : T(scale));
  }

  FG_HOST_DEVICE bool acts() const { return threshold > 0; }

  uint32_t threshold;
  double scale;
};

using Random = std::variant<Uniform, Drop>;

}  // namespace fg::fn
