// Files: reading one without loading it, writing one so that it is never seen half-written, and the cache.
#pragma once

#include "data/array.h"

namespace fg {

namespace fs = std::filesystem;
using detail::Bytes, detail::ElementType;

// By NumPy's name, such as "<f4", or that of safetensors, such as "F32". Null if there is none.
const ElementType* element_type(std::string_view name);

// Throws InputError if the file is missing, unreadable, empty or too large. A pipe is read to its end.
Bytes map_file(const Path& path, uint64_t max_bytes = UINT64_MAX);

// The first `size` bytes of the file. Throws Error at the system's limit on mapped files, or on memory.
Bytes map_bytes(const Path& path, size_t size);
Error no_room_to_map(const Path& path, size_t size);

// Reading the lost part of a mapped file raises SIGBUS. From now on that ends the program, naming the file.
void name_files_that_are_cut();

inline constexpr const char* kVideoExtensions =
    "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv ogv 3gp gif y4m mxf";
bool has_extension(const Path& path, const std::string& extensions);  // in any case; the list has spaces

// Those with one of the extensions, if any are given, in the order of their names. Hidden files are left out.
std::vector<Path> files_in(const Path& folder, const std::string& extensions = "");

// Writes beside `path`, flushes to the disk and renames. On failure the old file stays.
void replace_file(const Path& path, const std::function<bool(const Path& aside)>& write);
void write_file(const Path& path, const std::function<void(std::ostream&)>& write);

// While one lives, its file may not be read under any name, since it is about to be replaced.
class Output {
 public:
  explicit Output(const Path& file);
  Output(Output&&) = delete;
  ~Output();

 private:
  Path file_;
};

// Throws InputError if `input` is an Output. Whatever reads a user's file calls it, as map_file does.
void require_not_output(const Path& input);

// Keeps other processes of foregrad from writing in a folder while it lives.
// If one is, it `waits` for that one, or else throws InputError.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder, bool waits = false);

 private:
  std::shared_ptr<void> folder_;
};

// When `file` is next written, it takes the mode and the group that `earlier` has now.
void inherit_mode(const Path& file, const Path& earlier);

// From now on Ctrl-C, SIGTERM and the like remove the partial file of each living Leftover before they end
// the process. A signal runs no destructor, so nothing else would.
void clear_leftovers_on_signals();

class Leftover {
 public:
  explicit Leftover(const Path& file_or_empty_folder);
  Leftover(Leftover&&) = delete;
  ~Leftover();

 private:
  size_t slot_;
};

// Where downloads and converted files are kept: $FOREGRAD_CACHE, $XDG_CACHE_HOME/foregrad or
// ~/.cache/foregrad. Anything in it may be deleted.
inline constexpr uint64_t kMaxUnpackedBytes = uint64_t{16} << 30;  // of one array

std::string environment_variable(const char* name, const std::string& otherwise);
Path cache_folder();

// Makes this folder within the cache. Only its owner may enter, since it holds copies of users' data.
Path private_cache_folder(const Path& within);

// The file that `make` wrote for this `source` and `purpose`.
// It is made again when the source's size or time changes.
Path cached_file(const Path& source, const std::string& purpose,
                 const std::function<void(const Path& target)>& make);

// zlib's CRC-32 and Adler-32, side by side.
class Digest {
 public:
  Digest& add(std::string_view bytes);
  Digest& add_file(const Path& file);  // a block at a time. Throws InputError if it cannot be read

  std::string hex() const;  // 16 digits

 private:
  uint64_t crc_ = 0, adler_ = 1;
};

}  // namespace fg
