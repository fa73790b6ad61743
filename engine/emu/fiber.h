// A stack of its own, on which a function can pause and later go on. Each CUDA thread of a block gets one.
#pragma once

#include <cstddef>

namespace fg::emu {

class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // The next resume() calls `entry`, which must not throw. Whatever was paused on this stack is dropped.
  void reset(void (*entry)());

  void resume();  // from outside: runs until the fiber pauses or its entry returns
  void pause();   // from inside

 private:
  [[noreturn]] static void begin();

  char* stack_;
  void* stack_pointer_ = nullptr;
  void (*entry_)() = nullptr;
  bool finished_ = true;
};

}  // namespace fg::emu
