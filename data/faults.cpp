#include "data/faults.h"

#include <algorithm>

#include "data/json.h"

namespace fg {

std::string in_quotes(const std::string& value) { return excerpt(Json(value)); }

std::string some_of(const std::vector<std::string>& items, size_t limit) {
  std::string list;
  for (size_t i = 0; i < std::min(limit, items.size()); ++i) list += (i > 0 ? ", " : "") + items[i];
  return items.size() > limit ? text(list, " and ", items.size() - limit, " more") : list;
}

std::string counted(int64_t count, const std::string& noun) {
  return text(count, ' ', noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

void Faults::throw_if_any() const {
  constexpr size_t kShown = 50;
  if (messages_.empty()) return;

  // One cause may stop the work on each of many files in the same words.
  std::vector<std::string> distinct = messages_;
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (distinct.size() == 1) throw InputError(distinct[0]);
  std::string list = text(distinct.size(), " faults:");
  for (size_t i = 0; i < std::min(kShown, distinct.size()); ++i) list += "\n  " + distinct[i];
  throw InputError(list, distinct.size() > kShown ? text("\n  and ", distinct.size() - kShown, " more") : "");
}

}  // namespace fg
