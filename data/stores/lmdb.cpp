#include "data/stores/lmdb.h"

#include <cstring>
#include <iomanip>
#include <mutex>

#include "data/faults.h"
#include "data/outputs.h"
#include "data/parse.h"
#include "data/stores/features.h"

#if __has_include(<lmdb.h>)
#include <lmdb.h>

namespace fg {
namespace {

constexpr int64_t kFramesBack = 9;

class Database {
 public:
  explicit Database(Path folder) : folder_(std::move(folder)) {
    require_not_output(folder_ / "data.mdb");
    MDB_env* environment = nullptr;
    MDB_txn* transaction = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment, mdb_env_close);
    check(mdb_env_set_mapsize(environment,
                              4096));  // it grows to what is in use; the file may ask for a terabyte
    check(mdb_env_open(environment, folder_.c_str(), MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD, 0));
    MDB_envinfo pages;
    MDB_stat sizes;
    mdb_env_info(environment, &pages);
    mdb_env_stat(environment, &sizes);
    if ((pages.me_last_pgno + 1) * sizes.ms_psize > std::filesystem::file_size(folder_ / "data.mdb")) {
      throw InputError((folder_ / "data.mdb").string(), " is truncated. Copy it again.");
    }
    check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
    transaction_.reset(transaction, mdb_txn_abort);
    check(mdb_dbi_open(transaction, nullptr, 0, &table_));
  }

  // Empty if there is none.
  std::string_view row(const std::string& video, int64_t row) {
    std::string key = text(video, "_frame_", std::setfill('0'), std::setw(10), row + 1, ".jpg");
    MDB_val name{key.size(), key.data()}, value{};
    const std::lock_guard lock(mutex_);
    return mdb_get(transaction_.get(), table_, &name, &value) == 0 ? view(value) : "";
  }

  // Keys are sorted, so a video's last is just before the first key past all of its own.
  int64_t rows(const std::string& video) {
    const std::string prefix = video + "_frame_";
    std::string past = prefix + ':';
    MDB_val name{past.size(), past.data()}, value{};
    MDB_cursor* cursor = nullptr;
    check(mdb_cursor_open(transaction_.get(), table_, &cursor));
    const bool found =
        mdb_cursor_get(cursor, &name, &value,
                       mdb_cursor_get(cursor, &name, &value, MDB_SET_RANGE) == 0 ? MDB_PREV : MDB_LAST) == 0;
    mdb_cursor_close(cursor);
    if (!found || !view(name).starts_with(prefix)) return 0;
    return static_cast<int64_t>(parse_number(std::string(view(name).substr(prefix.size(), 10))).value_or(0));
  }

  // How many rows before `wanted` the nearest is, or -1.
  int64_t look_back(const std::string& video, int64_t wanted) {
    for (int64_t back = 0; back <= std::min(kFramesBack, wanted); ++back) {
      if (!row(video, wanted - back).empty()) return back;
    }
    return -1;
  }

  void read(const std::string& video, int64_t wanted, std::span<float> to) {
    const int64_t back = look_back(video, wanted);
    if (back < 0) return std::fill(to.begin(), to.end(), 0);
    const std::string_view bytes = row(video, wanted - back);
    if (bytes.size() == to.size_bytes()) std::memcpy(to.data(), bytes.data(), bytes.size());
    if (bytes.size() == to.size_bytes() && std::all_of(to.begin(), to.end(), is_feature)) return;
    throw InputError(folder_.string(), ": frame ", wanted - back + 1, " of ", in_quotes(video), " is not ",
                     to.size(), " finite float32 numbers");
  }

 private:
  static std::string_view view(const MDB_val& value) {
    return {static_cast<const char*>(value.mv_data), value.mv_size};
  }
  void check(int status) const {
    if (status != 0) throw InputError(folder_.string(), " is no readable LMDB: ", mdb_strerror(status));
  }

  Path folder_;
  std::shared_ptr<MDB_env> environment_;
  std::shared_ptr<MDB_txn> transaction_;
  MDB_dbi table_ = 0;
  std::mutex mutex_;
};

}  // namespace

bool has_lmdb() { return true; }

std::function<std::optional<Array>(const std::string&)> open_lmdb(const Path& folder) {
  return [database = std::make_shared<Database>(folder)](const std::string& video) -> std::optional<Array> {
    const int64_t rows = database->rows(video),
                  width = rows > 0 ? std::ssize(database->row(video, rows - 1)) / 4 : 0;
    if (width == 0) return {};
    return Array(
        rows, width,
        [=](int64_t row, float* to) {
          database->read(video, row, {to, to + width});
        },
        [=](int64_t row) { return database->look_back(video, row); });
  };
}

}  // namespace fg
#else
bool fg::has_lmdb() { return false; }

std::function<std::optional<fg::Array>(const std::string&)> fg::open_lmdb(const Path& folder) {
  throw InputError(folder.string(),
                   " is an LMDB, and this build has no liblmdb. Install it, and run `make clean all`.");
}
#endif
