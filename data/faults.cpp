#include "data/faults.h"

#include <iostream>

#include "data/json.h"

namespace fg {

void warn(const std::string& message) { std::cerr << text("warning: ", message, '\n'); }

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
  if (messages_.size() == 1) throw InputError(messages_[0]);
  std::string list = text(messages_.size(), " faults:");
  for (size_t i = 0; i < std::min(kShown, messages_.size()); ++i) list += "\n  " + messages_[i];
  throw InputError(list,
                   messages_.size() > kShown ? text("\n  and ", messages_.size() - kShown, " more") : "");
}

}  // namespace fg
