// Named settings over the fields of a struct: set from text or JSON, checked, printed and stored.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "data/faults.h"
#include "data/json.h"

namespace fg {

// Where a value came from. An inferred value belongs to a recipe, but its paper does not confirm it.
enum class Source { preset, data, inherited, inferred, recipe, given };

// One row of a model's table of settings.
struct Setting {
  std::string key;
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<int64_t>*, std::vector<double>*> field;
  double low = 0, high = 0;               // of each number, inclusive
  std::vector<std::string> choices = {};  // of a string; none for any
};

class Settings {
 public:
  virtual ~Settings() = default;

  // These throw InputError on an unknown key or a value out of range.
  void set(const std::string& key, const Json& value, Source source);
  void set(const std::string& assignment, Source source);    // "key=value"; a list is "1,2,3" or "[1, 2, 3]"
  void assign(const std::vector<std::string>& assignments);  // as given by the user
  void assign_only(const std::vector<std::string>& assignments, std::vector<std::string> keys);
  void set_all(const Json& object, const std::string& file);

  bool was_asked(const std::string& key) const { return asked_.contains(key); }  // through assign()

  // Throws InputError if something has since overruled what was asked for.
  void require_applied() const;

  // Sets a key that no recipe or user has set.
  void derive(const std::string& key, const Json& value);

  // For a key that the content of `file` decides. A recipe yields, with a warning. A given value must agree.
  void take_from(const std::string& key, const Json& found, const Path& file);

  // Throws InputError if settings contradict each other.
  virtual void validate() const = 0;

  Source source(const std::string& key) const;
  std::vector<std::string> keys_from(Source source) const;
  Json to_json() const;
  std::string listing() const;  // every value, marked with its source

 protected:
  virtual std::vector<Setting> table() = 0;

 private:
  std::vector<Setting> rows() const;

  std::map<std::string, Source> sources_;
  std::map<std::string, Json> asked_;
};

// Adds a fault if this many parameters cannot fit in this machine's memory.
void require_room(double parameters, Faults& faults);

// The key of "key=value", in its own spelling.
std::string key_of(const std::string& assignment);

}  // namespace fg
