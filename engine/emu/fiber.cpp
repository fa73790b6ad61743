#include "engine/emu/fiber.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>

#include "engine/error.h"
#include "engine/sanitizer.h"

// Pushes the registers that a call must preserve, stores the stack pointer in *from, and pops the same
// registers from the stack `to`. swapcontext would add a system call to every switch.
extern "C" void switch_stack(void** from, void* to) asm("fg_switch_stack");

#if defined(__x86_64__)
constexpr size_t kFrameWords = 8, kReturnWord = 6;  // the last word aligns the stack as a call would
asm(R"(
.text
fg_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");
#elif defined(__aarch64__)
constexpr size_t kFrameWords = 20, kReturnWord = 11;
asm(R"(
.text
.p2align 2
fg_switch_stack:
  stp x19, x20, [sp, #-160]!
  stp x21, x22, [sp, #16]
  stp x23, x24, [sp, #32]
  stp x25, x26, [sp, #48]
  stp x27, x28, [sp, #64]
  stp x29, x30, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x21, x22, [sp, #16]
  ldp x23, x24, [sp, #32]
  ldp x25, x26, [sp, #48]
  ldp x27, x28, [sp, #64]
  ldp x29, x30, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x19, x20, [sp], #160
  mov x16, x30
  mov x30, xzr
  ret x16
)");
#else
#error "foregrad runs on x86-64 and 64-bit Arm"
#endif

namespace fg::emu {
namespace {

constexpr size_t kStackBytes = 256 << 10, kGuardBytes = 64 << 10;  // pages are real only once touched

Fiber* running = nullptr;
void* outer_stack_pointer = nullptr;
const void* outer_stack = nullptr;
size_t outer_stack_bytes = 0;

}  // namespace

Fiber::Fiber() {
  void* memory = mmap(nullptr, kGuardBytes + kStackBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Error("emu: no memory for a thread's stack");
  stack_ = static_cast<char*>(memory) + kGuardBytes;
  if (mprotect(stack_, kStackBytes, PROT_READ | PROT_WRITE) != 0) {
    throw Error("emu: no memory for a thread's stack");
  }
}

Fiber::~Fiber() { munmap(stack_ - kGuardBytes, kGuardBytes + kStackBytes); }

void Fiber::reset(void (*entry)()) {
  if (!finished_) sanitizer::allow(stack_, kStackBytes);
  entry_ = entry;
  finished_ = false;
  // Stacks start at different offsets in a page, or all their tops would share one set of the cache.
  const size_t stagger = reinterpret_cast<uintptr_t>(stack_) / (kGuardBytes + kStackBytes) % 64 * 64;
  void** frame = reinterpret_cast<void**>(stack_ + kStackBytes - stagger) - kFrameWords;
  std::memset(frame, 0, kFrameWords * sizeof(void*));
  frame[kReturnWord] = reinterpret_cast<void*>(&begin);
  stack_pointer_ = frame;
}

void Fiber::resume() {
  running = this;
  void* frames = nullptr;
  sanitizer::leave_stack(&frames, stack_, kStackBytes);
  switch_stack(&outer_stack_pointer, stack_pointer_);
  sanitizer::enter_stack(frames, nullptr, nullptr);
}

void Fiber::pause() {
  void* frames = nullptr;
  sanitizer::leave_stack(&frames, outer_stack, outer_stack_bytes);
  switch_stack(&stack_pointer_, outer_stack_pointer);
  sanitizer::enter_stack(frames, &outer_stack, &outer_stack_bytes);
}

[[gnu::no_sanitize_address]] void Fiber::begin() {
  sanitizer::enter_stack(nullptr, &outer_stack, &outer_stack_bytes);
  running->entry_();
  running->finished_ = true;
  sanitizer::leave_stack(nullptr, outer_stack, outer_stack_bytes);
  switch_stack(&running->stack_pointer_, outer_stack_pointer);
  __builtin_trap();
}

}  // namespace fg::emu
