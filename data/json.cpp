#include "data/json.h"

#include <charconv>
#include <unordered_set>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

// Builds the value from the library's events. Its own builder would keep only the last of two equal keys,
// take time with the square of an object's size, and nest deep enough to overflow the stack.
class Builder : public nlohmann::json_sax<Json> {
 public:
  Builder(Json& root, std::string source) : next_(&root), source_(std::move(source)) {}

  bool start_object(size_t) override { return descend(Json::object()); }
  bool start_array(size_t) override { return descend(Json::array()); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) {
      throw InputError(source_, ": the key ", excerpt(name),
                       " appears twice in one object. Merge or rename them.");
    }
    next_ = &append(*open_.back().value, name);
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string message = error.what();
    throw InputError(source_, " is not valid JSON in UTF-8: ", message.substr(message.find("] ") + 2, 240));
  }

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string&) override { return put(value); }
  bool string(std::string& value) override { return put(std::move(value)); }
  bool binary(binary_t&) override { return false; }

 private:
  struct Open {
    Json* value;
    std::unordered_set<std::string> keys;
  };

  bool put(Json value) {
    if (!open_.empty() && open_.back().value->is_array()) next_ = &open_.back().value->emplace_back();
    *next_ = std::move(value);
    return true;
  }
  bool descend(Json container) {
    if (open_.size() == kMaxJsonDepth) {
      throw InputError(source_, " is nested more than ", kMaxJsonDepth, " deep");
    }
    put(std::move(container));
    open_.push_back({next_, {}});
    return true;
  }
  bool ascend() {
    open_.pop_back();
    return true;
  }

  Json* next_;
  std::string source_;
  std::vector<Open> open_;
};

// The library writes about one number in a thousand with more digits than it needs, as 0.9302009999999999
// for 0.930201. Both are the same double.
std::string with_fewest_digits(const std::string& number) {
  const bool is_long_fraction = number.size() > 16 && number.find('e') == std::string::npos &&
                                number.find('.') != std::string::npos && !number.ends_with(".0");
  if (!is_long_fraction) return number;
  char digits[32];
  char* end =
      std::to_chars(digits, std::end(digits), parse_number(number).value(), std::chars_format::fixed).ptr;
  return {digits, end};
}

std::string with_short_numbers(const std::string& json) {
  std::string result;
  result.reserve(json.size());
  bool in_string = false;
  for (size_t i = 0; i < json.size();) {
    size_t length = json[i] == '\\' ? 2 : 1;
    if (json[i] == '"') in_string = !in_string;
    if (!in_string && json[i] >= '0' && json[i] <= '9') {
      length = std::min(json.find_first_not_of("0123456789.e+-", i), json.size()) - i;
      result += with_fewest_digits(json.substr(i, length));
    } else {
      result.append(json, i, length);
    }
    i += length;
  }
  return result;
}

}  // namespace

Json parse_json(std::string_view content, const std::string& source) {
  Json root;
  Builder builder(root, source);
  Json::sax_parse(content, &builder);
  return root;
}

Json read_json(const Path& path) { return parse_json(map_file(path, kMaxJsonBytes).view, path.string()); }

Json read_json_or_null(const Path& path) {
  try {
    return read_json(path);
  } catch (const InputError&) {
    return {};
  }
}

// A key is const, so a growing vector would copy every value. They are moved here instead.
Json& append(Json& object, const std::string& key) {
  if (object.is_null()) object = Json::object();
  auto& members = object.get_ref<Json::object_t&>();
  if (members.size() == members.capacity()) {
    Json::object_t larger;
    larger.reserve(2 * members.size() + 4);
    for (auto& [name, value] : members) larger.emplace_back(name, std::move(value));
    members.swap(larger);
  }
  return members.emplace_back(key, Json()).second;
}

std::string dump(const Json& value, int indent) {
  return with_short_numbers(value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

void write_json(const Path& path, const Json& value, int indent) {
  write_file(path, [&](std::ostream& out) { out << dump(value, indent) << '\n'; });
}

std::string excerpt(const Json& value) {
  const std::string whole = without_passwords(dump(value));  // before a cut hides that it is one
  size_t length = 100;
  if (whole.size() <= length) return whole;
  while ((whole[length] & 0xC0) == 0x80) --length;  // not inside a character
  return whole.substr(0, length) + "...";
}

const Json& field(const Json& object, const std::string& name) {
  static const Json absent;
  if (!object.is_object()) return absent;
  if (const auto exact = object.find(name); exact != object.end()) return *exact;
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (folded(key) == name) return value;
  }
  return absent;
}

std::string as_text(const Json& value) {
  if (value.is_string()) return value;
  return value.is_null() ? "" : dump(value);
}

std::optional<double> as_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? parse_number(value.get<std::string>()) : std::nullopt;
}

std::optional<double> as_seconds(const Json& value) {
  return value.is_string() ? parse_seconds(value.get<std::string>()) : as_number(value);
}

}  // namespace fg
