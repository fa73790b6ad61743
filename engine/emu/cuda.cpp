#include "engine/emu/cuda.h"

namespace fg::emu {

// "... [with auto Kernel = fg::emu::{anonymous}::softmax_kernel<float>; ...]" gives "softmax_kernel".
std::string kernel_name_in(std::string_view signature) {
  std::string_view name = signature.substr(signature.find("Kernel = ") + std::strlen("Kernel = "));
  name = name.substr(0, name.find_first_of("<;]"));
  return std::string(name.substr(name.find_last_of(":&") + 1));
}

}  // namespace fg::emu
