#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

namespace fg {

// Keeps the most recently used values, up to a number of bytes. Any thread may use it.
template <class Key, class Value>
class Cache {
 public:
  explicit Cache(int64_t capacity) : room_(capacity) {}

  std::optional<Value> find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto place = places_.find(key);
    if (place == places_.end()) return {};
    entries_.splice(entries_.begin(), entries_, place->second);
    return entries_.front().value;
  }

  bool contains(const Key& key) {
    const std::lock_guard lock(mutex_);
    return places_.contains(key);
  }

  void insert(const Key& key, Value value, int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (places_.contains(key)) return;
    places_[key] = entries_.insert(entries_.begin(), {key, std::move(value), bytes});
    room_ -= bytes;
    while (room_ < 0) {
      room_ += entries_.back().bytes;
      places_.erase(entries_.back().key);
      entries_.pop_back();
    }
  }

 private:
  struct Entry {
    Key key;
    Value value;
    int64_t bytes;
  };
  std::mutex mutex_;
  std::list<Entry> entries_;  // the most recently used first
  std::map<Key, typename std::list<Entry>::iterator> places_;
  int64_t room_;
};

}  // namespace fg
