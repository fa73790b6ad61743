// Small steps on lists that C++20 leaves to a loop.
#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>
#include <vector>

namespace fg {

// Python's [f(x) for x in items]. `f` may be a member, as in transformed(videos, &Video::name).
template <class Items, class Function>
auto transformed(const Items& items, const Function& f) {
  std::vector<std::decay_t<std::invoke_result_t<Function, decltype(*std::begin(items))>>> results;
  for (const auto& item : items) results.push_back(std::invoke(f, item));
  return results;
}

template <class Map>
auto keys_of(const Map& map) {
  return transformed(map, &Map::value_type::first);
}

// The first entry with the largest count, in a map of counts that is not empty.
template <class Counts>
auto commonest(const Counts& counts) {
  return *std::ranges::max_element(counts, {}, &Counts::value_type::second);
}

// The value that `percent` of them, under 100, are below. It is 0 if there are none.
inline double percentile(std::vector<double> values, size_t percent) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() * percent / 100];
}

inline double median(const std::vector<double>& values) { return percentile(values, 50); }

}  // namespace fg
