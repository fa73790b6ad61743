// RULSTM's databases of features: the key <video>_frame_<10 digits, from 1>.jpg holds bare numbers.
#include <cerrno>
#include <iomanip>
#include <mutex>

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/features.h"
#include "data/stores/store.h"

#if __has_include(<lmdb.h>)
#include <lmdb.h>

namespace fg {
namespace {

constexpr int64_t kFramesBack = 9;
constexpr std::string_view kBeforeFrame = "_frame_";

class Database {
 public:
  explicit Database(Path folder) : folder_(std::move(folder)) {
    require_not_output(folder_ / "data.mdb");
    MDB_env* environment = nullptr;
    MDB_txn* transaction = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment, mdb_env_close);
    check(mdb_env_set_mapsize(environment, 4096));  // it grows as needed; the file may ask for a terabyte
    check(mdb_env_open(environment, folder_.c_str(), MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD, 0));
    MDB_envinfo pages;
    MDB_stat sizes;
    mdb_env_info(environment, &pages);
    mdb_env_stat(environment, &sizes);
    if ((pages.me_last_pgno + 1) * sizes.ms_psize > fs::file_size(folder_ / "data.mdb")) {
      throw InputError((folder_ / "data.mdb"), " is truncated. Copy it again.");
    }
    check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
    transaction_.reset(transaction, mdb_txn_abort);
    check(mdb_dbi_open(transaction, nullptr, 0, &table_));
    find_videos();
    find_type();
  }

  // The arrays keep the database open.
  static Store arrays_of(const std::shared_ptr<Database>& self) {
    Store store;
    for (const std::string& video : keys_of(self->rows_)) {
      const int64_t rows = self->rows_[video];
      const int64_t width = std::ssize(self->row(video, rows - 1)) / self->type_->size;
      const auto read = [=](int64_t row, float* to) { self->read(video, row, {to, to + width}); };
      store.emplace(video,
                    Array(rows, width, read, [=](int64_t row) { return self->look_back(video, row); }));
    }
    return store;
  }

 private:
  // Empty if there is none.
  std::string_view row(const std::string& video, int64_t row) {
    std::string key = text(video, kBeforeFrame, std::setfill('0'), std::setw(10), row + 1, ".jpg");
    MDB_val name{key.size(), key.data()}, value{};
    const std::lock_guard lock(mutex_);
    return mdb_get(transaction_.get(), table_, &name, &value) == 0 ? view(value) : "";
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
    const bool fits = std::ssize(bytes) == std::ssize(to) * type_->size;
    if (fits) type_->convert(bytes.data(), type_->size, std::ssize(to), to.data());
    if (fits && std::ranges::all_of(to, is_feature)) return;
    throw InputError(folder_, ": frame ", wanted - back + 1, " of ", in_quotes(video), " is not ", to.size(),
                     " finite ", type_name(), " numbers");
  }

  // Keys are sorted, so a video's last is just before the first key past all of its own.
  void find_videos() {
    MDB_cursor* cursor = nullptr;
    check(mdb_cursor_open(transaction_.get(), table_, &cursor));
    const std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> owner(cursor, mdb_cursor_close);
    MDB_val key{}, value{};
    const auto move = [&](MDB_cursor_op where) { return mdb_cursor_get(cursor, &key, &value, where) == 0; };
    std::string other_key;
    for (bool more = move(MDB_FIRST); more; more = move(MDB_NEXT)) {
      const std::optional<std::string> video = video_in(view(key));
      if (!video) {
        if (other_key.empty()) other_key = view(key);
        continue;
      }
      std::string past = text(*video, kBeforeFrame, ':');  // the character after '9'
      key = {past.size(), past.data()};
      move(move(MDB_SET_RANGE) ? MDB_PREV : MDB_LAST);
      const std::string frame(view(key).substr(past.size() - 1, 10));
      const auto rows = static_cast<int64_t>(std::clamp(parse_number(frame).value_or(0), 0.0, 1e10));
      if (rows > 0) rows_[*video] = rows;
    }
    if (!rows_.empty()) return;
    throw InputError(folder_,
                     other_key.empty() ? " holds no frames" : " has keys such as " + in_quotes(other_key),
                     ". A key must be <video>_frame_0000000001.jpg, with 10 digits that count from 1.");
  }

  static std::optional<std::string> video_in(std::string_view key) {
    const size_t end = key.rfind(kBeforeFrame);
    if (end == std::string::npos) return {};
    const std::string_view rest = key.substr(end + kBeforeFrame.size());
    if (rest.find_first_not_of("0123456789") != 10 || rest.substr(10) != ".jpg") return {};
    return std::string(key.substr(0, end));
  }

  // From rows spread over the first few videos.
  void find_type() {
    constexpr size_t kSampleBytes = 1 << 20, kSampleRows = 1024;
    std::vector<std::string_view> sample;
    for (const auto& [video, rows] : rows_) {
      for (int64_t i = rows - 1; i >= 0; i -= 1 + rows / 64) {
        const std::string_view bytes = row(video, i);
        if (!bytes.empty() && (sample.empty() || bytes.size() == sample[0].size())) sample.push_back(bytes);
      }
      const size_t bytes = sample.empty() ? 0 : sample.size() * sample[0].size();
      if (sample.size() >= kSampleRows || bytes >= kSampleBytes) break;
    }
    type_ = with_place(folder_, [&] { return &number_type_of(sample); });
    if (type_->size == 4) return;
    warn(folder_, ": reading its rows as ", type_name(), ", since their bytes fit that type and not float32");
  }

  std::string type_name() const {
    return text(type_->safetensors_name == "BF16" ? "bfloat" : "float", 8 * type_->size);
  }
  static std::string_view view(const MDB_val& value) {
    return {static_cast<const char*>(value.mv_data), value.mv_size};
  }
  void check(int status) const {
    if (status == ENOMEM) {
      throw no_room_to_map(folder_ / "data.mdb", fs::file_size(folder_ / "data.mdb"));
    }
    if (status == 0) return;
    const bool is_the_systems = status > 0;
    throw InputError(folder_, is_the_systems ? ": " : " is no readable LMDB: ", mdb_strerror(status));
  }

  Path folder_;
  std::shared_ptr<MDB_env> environment_;
  std::shared_ptr<MDB_txn> transaction_;
  MDB_dbi table_ = 0;
  std::map<std::string, int64_t> rows_;
  const ElementType* type_ = nullptr;
  std::mutex mutex_;
};

}  // namespace

bool has_lmdb() { return true; }

Store read_lmdb(const Path& folder) { return Database::arrays_of(std::make_shared<Database>(folder)); }

}  // namespace fg
#else
bool fg::has_lmdb() { return false; }

fg::Store fg::read_lmdb(const Path& folder) {
  throw InputError(folder,
                   " is an LMDB, and this build has no liblmdb. Install it, and run `make clean all`.");
}
#endif
