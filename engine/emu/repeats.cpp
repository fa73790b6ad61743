#include "engine/emu/repeats.h"

#include <cstring>
#include <map>
#include <set>
#include <string_view>
#include <unordered_set>

#include "engine/error.h"

namespace fg::emu {
namespace {

constexpr double kBudget = 1e8;  // accesses and threads to check before repeats are skipped
constexpr size_t kMostKeptBytes = 256 << 20;
constexpr int kMostMisses = 3;

// The launches of one kernel with the same sizes and stream.
struct Kind {
  double work = 0;                        // of the latest that was checked
  size_t start = 0;                       // a hash of the arguments and memory of the latest that was not
  std::map<size_t, std::string> results;  // the buffers that it changed, by their place among the live ones
  int misses = 0;                         // how many in a row had another start
};

struct Repeats {
  double budget = setting("EMU_BUDGET", kBudget), checked_work = 0;
  std::map<std::string, Kind> kinds;
  std::unordered_set<size_t> calls;
  std::set<std::string> notes;
  size_t kept_bytes = 0;
};

Repeats& repeats() {
  static auto* const one = new Repeats;  // never destroyed: a static object may launch
  return *one;
}

void note_once(const std::string& message) {
  if (repeats().notes.insert(message).second) note(message);
}

size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }
std::string_view content_of(const Allocation* buffer) { return {buffer->begin, buffer->size}; }

std::string kind_of(const Grid& now) {
  return text(reinterpret_cast<void*>(now.run), now.launch.kernel, show(now.launch.grid),
              show(now.launch.block), now.launch.shared_bytes, now.launch.stream);
}

// Calls visit(the word's offset, the address, its allocation) for each word of the call that points into the
// arena.
template <class Visit>
void for_each_pointer(std::string_view call, Visit visit) {
  for (size_t at = 0; at + sizeof(char*) <= call.size(); at += sizeof(char*)) {
    const char* address = nullptr;
    std::memcpy(&address, &call[at], sizeof address);
    if (Allocation* allocation = nearest_allocation(address)) visit(at, address, *allocation);
  }
}

// The arguments, with each pointer as a place in a buffer of some size. So a loop may swap its buffers, or
// allocate new ones, and still repeat itself.
std::string arguments_of(const std::string& call) {
  std::string arguments = call;
  std::map<const Allocation*, size_t> first_seen;
  for_each_pointer(call, [&](size_t at, const char* address, const Allocation& buffer) {
    std::fill_n(&arguments[at], sizeof address, 0);
    arguments += text(' ', at, ' ', first_seen.try_emplace(&buffer, at).first->second, ' ',
                      address - buffer.begin, ' ', buffer.size, ' ', buffer.freed);
  });
  return arguments;
}

void forget_results(Kind& kind) {
  for (const auto& [_, bytes] : std::exchange(kind.results, {})) repeats().kept_bytes -= bytes.size();
  kind.start = 0;
}

// False if the result would not hold for other buffers, or may be the work of another thread of the host.
bool keep_result(Kind& kind, size_t place, const Allocation* buffer) {
  bool has_pointers = false;
  for_each_pointer(content_of(buffer), [&](size_t, const char*, Allocation&) { has_pointers = true; });
  if (has_pointers || buffer->space != Space::device) return false;
  if (repeats().kept_bytes + buffer->size > kMostKeptBytes) return false;
  repeats().kept_bytes += buffer->size;
  kind.results[place] = content_of(buffer);
  return true;
}

}  // namespace

// A repeat has the kind and the arguments of an earlier launch. Once five budgets are spent, as in a
// simulation that passes its step's number, the arguments may differ.
bool is_checked(const Grid& now) {
  if (in_library) return true;
  Repeats& all = repeats();
  const auto [kind, new_kind] = all.kinds.try_emplace(kind_of(now));
  const bool new_call = all.calls.insert(hash_of(kind->first + arguments_of(now.call))).second;
  if (all.checked_work < all.budget || new_kind ||
      (new_call && all.checked_work < 5 * std::max(all.budget, kBudget))) {
    kind->second.work = 0;
    return true;
  }
  note_once(text("the budget of checked work is spent, so repeats of a launch of ", now.launch.name,
                 " now run unchecked. EMU_BUDGET=inf checks them all."));
  for_each_pointer(now.call, [](size_t, const char*, Allocation& buffer) { buffer.fill = -1; });
  skipped_checks = true;
  return false;
}

void count_checked_work(const Grid& now, double work) {
  if (in_library) return;
  repeats().checked_work += work;
  repeats().kinds[kind_of(now)].work += work;
}

void run_repeat(const Grid& now, const std::function<void()>& run) {
  Kind& kind = repeats().kinds[kind_of(now)];
  if (kind.misses == kMostMisses || kind.work < static_cast<double>(used_bytes()) / 4) return run();
  const std::vector<Allocation*> buffers = live_allocations();
  if (buffers.empty()) return run();

  std::vector<size_t> before;
  std::string start = arguments_of(now.call);
  for (const Allocation* buffer : buffers) {
    before.push_back(hash_of(content_of(buffer)));
    start += text(' ', buffer->size, ' ', before.back());
  }
  for_each_pointer(now.call, [&](size_t, const char*, Allocation& buffer) {
    start += text(' ', std::find(buffers.begin(), buffers.end(), &buffer) - buffers.begin());
  });
  if (hash_of(start) == kind.start) {
    note_once(text("repeats of ", now.launch.name, " on the same data now get a copy of the earlier result"));
    for (const auto& [place, bytes] : kind.results) bytes.copy(buffers[place]->begin, bytes.size());
    kind.misses = 0;
    return;
  }

  forget_results(kind);
  run();
  bool kept = ++kind.misses < kMostMisses && now.is_pure;
  for (size_t place = 0; kept && place < buffers.size(); ++place) {
    if (hash_of(content_of(buffers[place])) != before[place]) kept = keep_result(kind, place, buffers[place]);
  }
  if (!kept) return forget_results(kind);
  kind.start = hash_of(start);
}

}  // namespace fg::emu
