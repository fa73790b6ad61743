// Which type of number some bare bytes hold. A database of features does not say.
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <set>

#include "data/stores/features.h"
#include "data/stores/store.h"

namespace fg {
namespace {

using Exponents = std::array<int64_t, 32>;

// How many different float16s of each exponent one half of the words holds.
Exponents exponents_in(const std::vector<uint32_t>& words, int shift) {
  constexpr size_t kMost = 1000;  // with many more, every pattern would occur
  std::set<uint16_t> halves;
  for (size_t i = 0; i < words.size() && halves.size() < kMost; ++i) {
    halves.insert(words[i] >> shift & 0xFFFF);
  }
  Exponents counts{};
  for (const uint16_t half : halves) ++counts.at(half >> 10 & 31);
  return counts;
}

// The lower half of a float32 is the end of its fraction: 0 for a round number, and otherwise noise that,
// read as a float16, has any of the 32 exponents. Two float16s side by side are alike, and of about one size.
bool halves_are_alike(const std::vector<uint32_t>& words) {
  constexpr int kEnough = 24, kNear = 12;
  int64_t surplus_zeros = 0;  // in the lower halves
  for (const uint32_t word : words) surplus_zeros += int{(word & 0xFFFF) == 0} - int{word >> 16 == 0};
  if (3 * surplus_zeros > std::ssize(words)) return false;

  const auto is_mostly_from = [](const Exponents& counts, int first) {
    const int64_t near = std::reduce(counts.begin() + first, counts.begin() + first + kNear);
    return near >= kEnough && 5 * near >= 4 * std::reduce(counts.begin(), counts.end());
  };
  const Exponents lower = exponents_in(words, 0), upper = exponents_in(words, 16);
  for (int first = 0; first + kNear < 32; ++first) {
    if (is_mostly_from(lower, first) && is_mostly_from(upper, first)) return true;
  }
  return false;
}

// In sparse float16 features, a number is often followed by 0. As one float32, the two are under 1e-40.
bool are_often_subnormal(const std::vector<uint32_t>& words) {
  const int64_t zeros = std::ranges::count(words, 0U);
  const int64_t tiny = std::ranges::count_if(words, [](uint32_t word) { return word >> 16 == 0; }) - zeros;
  return 10 * tiny > std::ssize(words) - zeros;
}

// The lower half of a float64 is noise too, which as a float32 is often huge; or for round numbers, always 0.
bool are_halves_of_doubles(const std::vector<uint32_t>& words, size_t row_bytes) {
  int64_t pairs = 0, huge = 0, zeros = 0;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    if (words[i] == 0 && words[i + 1] == 0) continue;
    const auto lower = std::bit_cast<float>(words[i]);
    if (!is_feature(std::bit_cast<float>(words[i + 1]))) return false;
    ++pairs;
    huge += std::isfinite(lower) && !is_feature(lower) ? 1 : 0;
    zeros += words[i] == 0 ? 1 : 0;
  }
  return 10 * huge > pairs || (row_bytes >= 32 && pairs >= 32 && zeros == pairs);
}

// A bfloat16 has three more bits of exponent. Read as float16s, ordinary bfloat16s crowd around +-2, with
// none near 0. Read as bfloat16s, ordinary float16s span dozens of powers of two.
const ElementType& type_of_halves(const std::vector<std::string_view>& rows) {
  constexpr int kPowerOfTwo = 128, kOne = 0x3F80;  // in the bits of a bfloat16
  std::vector<int> sizes;
  std::set<int> signs;
  for (const std::string_view row : rows) {
    for (size_t i = 0; i + 1 < row.size(); i += 2) {
      uint16_t half = 0;
      std::memcpy(&half, &row[i], 2);
      const int size = half & 0x7FFF;
      signs.insert(size == 0 ? 0 : size == half ? 1 : -1);
      if (size != 0) sizes.push_back(size);
    }
  }
  if (sizes.empty()) return *element_type("F16");
  std::ranges::sort(sizes);
  const int small = sizes[sizes.size() / 20], large = sizes[sizes.size() - 1 - sizes.size() / 20];

  // Flags and small counts in float16 end in zeros, and its 1 is 1/128 as a bfloat16.
  const bool are_round = std::ranges::all_of(sizes, [](int size) { return size % 256 == 0; });
  const bool are_crowded = large - small <= 12 * kPowerOfTwo && std::abs(large - kOne) <= 12 * kPowerOfTwo;
  if (are_round || !are_crowded) return *element_type("F16");
  if (signs.size() > 1) return *element_type("BF16");
  throw InputError(
      "its rows may be float16 or bfloat16, and their bytes do not tell which. Store them as float32.");
}

}  // namespace

const ElementType& number_type_of(const std::vector<std::string_view>& rows) {
  const size_t size = rows.empty() ? 0 : rows[0].size();
  std::vector<uint32_t> words(rows.size() * (size / 4));
  for (size_t i = 0; i < rows.size() && size >= 4; ++i) {
    std::memcpy(&words[i * (size / 4)], rows[i].data(), size / 4 * 4);
  }

  if (size % 4 == 2 || halves_are_alike(words) || are_often_subnormal(words)) return type_of_halves(rows);
  return *element_type(size % 8 == 0 && are_halves_of_doubles(words, size) ? "F64" : "F32");
}

}  // namespace fg
