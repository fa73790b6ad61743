#include "data/labels/epic_actions.h"

#include <algorithm>

#include "data/parse.h"
#include "data/text/columns.h"

namespace fg {
namespace {

// "Inspect/Read_recipe" and "Take_eating:utensil" are "Inspect recipe" and "Take eating utensil".
std::string egtea_words(const std::string& name) {
  const size_t gap = name.find('_');
  if (gap == std::string::npos) return name;
  std::string noun = name.substr(gap + 1);
  std::replace_if(
      noun.begin(), noun.end(), [](char letter) { return letter == ':' || letter == '_'; }, ' ');
  return text(name.substr(0, std::min(gap, name.find('/'))), ' ', noun);
}

ActionClass action_in(const Columns& file) {
  const std::string& name = file.word("action");
  if (file.has_header()) {
    return {name, epic_words(name), file.whole("verb", kMaxClasses), file.whole("noun", kMaxClasses)};
  }
  const std::vector<std::string> pair = split_at(file.word("verb_noun"), '_');
  const double verb = parse_number(pair.front()).value_or(-1), noun = parse_number(pair.back()).value_or(-1);
  if (pair.size() != 2 || std::min(verb, noun) < 0 || std::max(verb, noun) >= kMaxClasses) {
    throw InputError(
        in_quotes(file.word("verb_noun")),
        " must be a verb and a noun such as 3_7, or the file needs the header id,verb,noun,action");
  }
  return {name, egtea_words(name), static_cast<int64_t>(verb), static_cast<int64_t>(noun)};
}

}  // namespace

// "take wrap:plastic" and "pick-up_jug:measuring" are "take plastic wrap" and "pick-up measuring jug".
std::string epic_words(const std::string& name) {
  const size_t gap = name.find_first_of(" _");
  if (gap == std::string::npos) return name;
  const std::vector<std::string> noun = split_at(name.substr(gap + 1), ':');
  return text(name.substr(0, gap), ' ', noun.size() > 1 ? noun.back() + ' ' : "", noun.front());
}

std::vector<ActionClass> read_action_table(const Path& path) {
  Columns file(path, "action", {"id", "verb_noun", "action"});
  std::map<int64_t, ActionClass> by_id;
  Faults faults;
  file.for_each_row(faults, [&] {
    if (!by_id.emplace(file.whole("id", kMaxClasses), action_in(file)).second) {
      throw InputError("the id ", file.word("id"), " appears twice");
    }
  });
  faults.throw_if_any();

  std::vector<ActionClass> table;
  std::set<std::string> names;
  for (auto& [id, action] : by_id) {
    if (id != std::ssize(table)) break;
    if (!names.insert(action.name).second) action.name += text(" #", id);
    table.push_back(action);
  }
  if (table.empty() || table.size() < by_id.size()) {
    throw InputError(path.string(), " has no action with the id ", table.size());
  }
  return table;
}

}  // namespace fg
