// A function on a stack of its own can pause and later go on. A CUDA thread that has to wait keeps such a
// stack.
#pragma once

namespace fg::emu {

// A stack pointer from which a switch calls `entry`, which must neither return nor throw.
void* prepare_stack(char* top, void (*entry)());

// Pauses the caller, leaving its stack pointer in *from, and goes on from the stack pointer `to`.
void switch_stack(void** from, void* to) asm("fg_switch_stack");

}  // namespace fg::emu
