// Finds missing barriers. Two threads race on a word of shared memory if one of them writes it and no barrier
// lies between their accesses. That does not depend on which ran first, so one run finds it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fg::emu {

class RaceDetector {
 public:
  static constexpr int kSeveral = -1;

  struct Access {
    int thread = 0, warp = 0;
    uint64_t block_phase = 0;  // changes at each __syncthreads; 0 is "never"
    uint64_t warp_phase = 0;   // changes at each __syncwarp
    bool write = false;
  };

  void cover(size_t words) {
    if (words_.size() < words) words_.resize(words);
  }

  // Notes the access, and returns the earlier one that it races with, if any.
  std::optional<Access> observe(size_t index, const Access& now) {
    Word& word = words_[index];
    if (unordered(word.written, now)) return word.written;
    if (now.write) {
      if (unordered(word.read, now)) return word.read;
      word.written = now;
    } else if (unordered(word.read, now)) {  // a later write must follow all these readers
      word.read = {kSeveral, word.read.warp == now.warp ? now.warp : kSeveral, now.block_phase,
                   now.warp_phase};
    } else {
      word.read = now;
    }
    return std::nullopt;
  }

 private:
  struct Word {
    Access written, read;
  };

  static bool unordered(const Access& before, const Access& now) {
    if (before.block_phase != now.block_phase || before.thread == now.thread) return false;
    return before.warp != now.warp || before.warp_phase == now.warp_phase;
  }

  std::vector<Word> words_;
};

}  // namespace fg::emu
