// Stands where a task's code is still to be written. Every file of a lab is compiled with it.
#pragma once

[[noreturn]] void todo(const char* task, const char* file = __builtin_FILE(), int line = __builtin_LINE());
