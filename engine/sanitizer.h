// Tells AddressSanitizer what it cannot see: recycled memory and fibers. Does nothing in other builds.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define FG_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FG_ADDRESS_SANITIZER
#endif
#endif

#ifdef FG_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace fg::sanitizer {

#ifdef FG_ADDRESS_SANITIZER
inline constexpr auto forbid = __asan_poison_memory_region;
inline constexpr auto allow = __asan_unpoison_memory_region;
inline constexpr auto leave_stack = __sanitizer_start_switch_fiber;
inline constexpr auto enter_stack = __sanitizer_finish_switch_fiber;
#else
inline void forbid(const void*, size_t) {}
inline void allow(const void*, size_t) {}
inline void leave_stack(void**, const void*, size_t) {}
inline void enter_stack(void*, const void**, size_t*) {}
#endif

}  // namespace fg::sanitizer
