#include "engine/emu/fiber.h"

#include <cstddef>
#include <cstring>

// Pushes the registers that a call must preserve, stores the stack pointer in *from, and pops the same
// registers from the stack `to`. swapcontext would add a system call to every switch.
#if defined(__x86_64__)
constexpr size_t kFrameWords = 8, kReturnWord = 6;  // the last word aligns the stack as a call would
asm(R"(
.text
.globl fg_switch_stack
.hidden fg_switch_stack
fg_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");
#elif defined(__aarch64__)
constexpr size_t kFrameWords = 20, kReturnWord = 11;
asm(R"(
.text
.globl fg_switch_stack
.hidden fg_switch_stack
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

void* fg::emu::prepare_stack(char* top, void (*entry)()) {
  void** frame = reinterpret_cast<void**>(top) - kFrameWords;
  std::memset(frame, 0, kFrameWords * sizeof(void*));
  frame[kReturnWord] = reinterpret_cast<void*>(entry);
  return frame;
}
