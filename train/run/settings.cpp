#include "train/run/settings.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "data/parse.h"
#include "engine/storage.h"

namespace fg {
namespace {

constexpr size_t kMaxListLength = 256;

std::string normal_form(const std::string& key) {
  std::string form = folded(key);
  std::replace(form.begin(), form.end(), '-', '_');
  return form;
}

// Each reader returns nothing if the value fits, or else what the value must be.
using Complaint = std::optional<std::string>;

Complaint read(const Setting& /*row*/, const Json& value, bool& field) {
  const std::string word = folded(value.is_string() ? value.get<std::string>() : dump(value));
  field = word == "true" || word == "yes" || word == "on" || word == "1";
  if (field || word == "false" || word == "no" || word == "off" || word == "0") return {};
  return "true or false";
}

template <class Number>
requires std::is_arithmetic_v<Number> Complaint read(const Setting& row, const Json& value, Number& field) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  const auto number = as_number(value);
  if (!number || *number < row.low || *number > row.high || (kWhole && *number != std::floor(*number))) {
    return text(std::setprecision(16), kWhole ? "a whole number" : "a number", " from ", row.low, " to ",
                row.high);
  }
  field = static_cast<Number>(*number);
  return {};
}

Complaint read(const Setting& row, const Json& value, std::string& field) {
  field = value.is_string() ? trimmed(value.get<std::string>()) : "";
  if (row.choices.empty()) return field.empty() ? Complaint("a name") : std::nullopt;
  field = normal_form(value.is_number() ? dump(value) : field);
  if (std::find(row.choices.begin(), row.choices.end(), field) != row.choices.end()) return {};
  return "one of " + some_of(row.choices, row.choices.size());
}

template <class Number>
Complaint read(const Setting& row, const Json& value, std::vector<Number>& field) {
  Json items = value.is_array() ? value : Json::array({value});
  if (value.is_string()) {
    std::string list = trimmed(value.get<std::string>());
    if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
    items = split_at(list, ',');
  }
  if (items.empty() || items.size() > kMaxListLength) {
    return text("a list of 1 to ", kMaxListLength, " numbers");
  }
  for (const Json& item : items) {
    if (const Complaint complaint = read(row, item, field.emplace_back())) {
      return "a list with commas, each item " + *complaint;
    }
  }
  return {};
}

Json value_of(const Setting& row) {
  return std::visit([](const auto* field) { return Json(*field); }, row.field);
}

// As it would be typed after --set.
std::string typed(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.is_number_float() ? text(value.get<double>()) : dump(value);
  std::string list;
  for (const Json& item : value) list += (list.empty() ? "" : ",") + typed(item);
  return list;
}

}  // namespace

void require_room(double parameters, Faults& faults) {
  const double gib = 4 * parameters / (1 << 30),
               memory = static_cast<double>(host_memory_bytes()) / (1 << 30);
  if (gib <= memory / 2) return;
  faults.add("the weights alone need ", std::llround(gib), " GiB, and this machine has ",
             std::llround(memory), ". Make the model narrower or shallower.");
}

std::string key_of(const std::string& assignment) {
  return normal_form(assignment.substr(0, assignment.find('=')));
}

// Only to be read.
std::vector<Setting> Settings::rows() const { return const_cast<Settings&>(*this).table(); }

void Settings::set(const std::string& key, const Json& value, Source source) {
  std::vector<std::string> keys;
  for (const Setting& row : table()) {
    keys.push_back(row.key);
    if (row.key != normal_form(key)) continue;
    const auto assign = [&]<class T>(T* field) {
      T parsed{};
      if (const Complaint complaint = read(row, value, parsed)) {
        throw InputError("the setting ", row.key, " is ", excerpt(value), "; it must be ", *complaint);
      }
      *field = parsed;
    };
    std::visit(assign, row.field);
    sources_[row.key] = source;
    return;
  }
  throw InputError("unknown setting ", in_quotes(key), ". The nearest is ", nearest(key, keys), ".");
}

void Settings::set(const std::string& assignment, Source source) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) throw InputError("--set takes KEY=VALUE, not ", in_quotes(assignment));
  const std::string value = assignment.substr(equals + 1);
  const bool in_json_quotes = value.size() > 1 && value.front() == '"' && value.back() == '"';
  set(assignment.substr(0, equals), in_json_quotes ? value.substr(1, value.size() - 2) : value, source);
}

void Settings::assign(const std::vector<std::string>& assignments) {
  Faults faults;
  for (const std::string& assignment : assignments) faults.attempt([&] { set(assignment, Source::given); });
  faults.throw_if_any();
  const Json values = to_json();
  for (const std::string& assignment : assignments) {
    asked_[key_of(assignment)] = values.at(key_of(assignment));
  }
}

void Settings::assign_only(const std::vector<std::string>& assignments, std::vector<std::string> keys) {
  assign(assignments);
  std::erase_if(keys, [values = to_json()](const std::string& key) { return !values.contains(key); });
  for (const std::string& assignment : assignments) {
    if (std::ranges::count(keys, key_of(assignment)) > 0) continue;
    throw InputError("this command cannot change ", key_of(assignment), ". Its --set takes ",
                     some_of(keys, keys.size()), ".");
  }
}

void Settings::require_applied() const {
  const Json values = to_json();
  for (const auto& [key, asked] : asked_) {
    const Json& value = values.at(key);
    const bool left_open = asked == 0 || asked == "none" || asked == "auto";
    std::error_code error;
    const bool same_folder = value.is_string() && fs::equivalent(typed(value), typed(asked), error);
    if (left_open || same_folder || folded(typed(value)) == folded(typed(asked))) continue;
    throw InputError(key, '=', typed(asked), " cannot be applied: the data and the other settings make it ",
                     typed(value), ". Leave it out.");
  }
}

void Settings::set_all(const Json& object, const std::string& file) {
  if (!object.is_object()) {
    throw InputError(file, ": settings must be an object {\"key\": value}, not ", excerpt(object));
  }
  Faults faults;
  for (const auto& item : object.items()) {
    faults.attempt([&] { with_place(file, [&] { set(item.key(), item.value(), Source::given); }); });
  }
  faults.throw_if_any();
}

void Settings::derive(const std::string& key, const Json& value) {
  if (source(key) <= Source::data) set(key, value, Source::data);
}

void Settings::take_from(const std::string& key, const Json& found, const Path& file) {
  const Json current = to_json().at(key);
  if (current != found && source(key) > Source::data) {
    const std::string conflict = text(key, " is ", dump(current), ", but ", file, " implies ", dump(found));
    if (source(key) == Source::given) {
      throw InputError(conflict,
                       was_asked(key)
                           ? ". Correct the setting or leave it out."
                           : ". Use data that fit the run or the file of settings that has this value.");
    }
    warn(source(key) == Source::inherited ? "in the earlier run " : "in the recipe ", conflict,
         ", which is used");
  }
  if (current != found || source(key) == Source::preset) set(key, found, Source::data);
}

Source Settings::source(const std::string& key) const {
  return sources_.contains(key) ? sources_.at(key) : Source::preset;
}

std::vector<std::string> Settings::keys_from(Source source) const {
  std::vector<std::string> keys;
  for (const Setting& row : rows()) {
    if (this->source(row.key) == source) keys.push_back(row.key);
  }
  return keys;
}

Json Settings::to_json() const {
  Json object;
  for (const Setting& row : rows()) object[row.key] = value_of(row);
  return object;
}

std::string Settings::listing() const {
  constexpr size_t kLineWidth = 100;
  constexpr std::array kHeadings = {
      "standard",        "from the data", "from the earlier run", "inferred, not confirmed",
      "from the recipe", "given"};
  std::string lines;
  for (const Source source :
       {Source::given, Source::recipe, Source::inferred, Source::inherited, Source::data, Source::preset}) {
    std::string line = text("  ", kHeadings[static_cast<int>(source)], ':');
    for (const Setting& row : rows()) {
      if (this->source(row.key) != source) continue;
      const std::string item = text(' ', row.key, '=', printable(typed(value_of(row))));
      if (line.size() + item.size() > kLineWidth) lines += std::exchange(line, "   ") + '\n';
      line += item;
    }
    if (!keys_from(source).empty()) lines += line + '\n';
  }
  return lines;
}

}  // namespace fg
