#include "data/json.h"

#include <unordered_set>

#include "data/parse.h"
#include "engine/error.h"

namespace fg {
namespace {

// A first pass for what the parser would let through: it keeps only the last of two equal keys, and
// copying a deeply nested value overflows the stack.
class Checker : public nlohmann::json_sax<Json> {
 public:
  explicit Checker(std::string source) : source_(std::move(source)) {}

  bool start_object(size_t) override { return descend(); }
  bool start_array(size_t) override { return descend(); }
  bool end_object() override { return ascend(); }
  bool end_array() override { return ascend(); }

  bool key(std::string& name) override {
    if (keys_.back().insert(name).second) return true;
    throw InputError(source_, ": the key ", excerpt(name),
                     " appears twice in one object. Merge or rename them.");
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    const std::string message = error.what();
    throw InputError(source_, " is not valid JSON in UTF-8: ", message.substr(message.find("] ") + 2, 240));
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }

 private:
  bool descend() {
    if (keys_.size() == kMaxJsonDepth) {
      throw InputError(source_, " is nested more than ", kMaxJsonDepth, " deep");
    }
    keys_.emplace_back();
    return true;
  }
  bool ascend() {
    keys_.pop_back();
    return true;
  }

  std::string source_;
  std::vector<std::unordered_set<std::string>> keys_;
};

}  // namespace

Json parse_json(std::string_view content, const std::string& source) {
  if (content.size() > kMaxJsonBytes) {
    throw InputError(source, " is larger than ", kMaxJsonBytes >> 30, " GiB");
  }
  Checker checker(source);
  Json::sax_parse(content, &checker);
  return Json::parse(content);
}

Json read_json(const Path& path) { return parse_json(map_file(path).view, path.string()); }

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void write_json(const Path& path, const Json& value, int indent) {
  write_file(path, [&](std::ostream& out) { out << dump(value, indent) << '\n'; });
}

std::string excerpt(const Json& value) {
  const std::string whole = dump(value);
  size_t length = 100;
  if (whole.size() <= length) return whole;
  while ((whole[length] & 0xC0) == 0x80) --length;  // not inside a character
  return whole.substr(0, length) + "...";
}

const Json& field(const Json& object, const std::string& name) {
  static const Json absent;
  if (!object.is_object()) return absent;
  if (const auto exact = object.find(name); exact != object.end()) return *exact;
  for (auto member = object.begin(); member != object.end(); ++member) {
    if (folded(member.key()) == name) return *member;
  }
  return absent;
}

std::optional<double> as_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? parse_number(value.get<std::string>()) : std::nullopt;
}

std::optional<double> as_seconds(const Json& value) {
  return value.is_string() ? parse_seconds(value.get<std::string>()) : as_number(value);
}

}  // namespace fg
