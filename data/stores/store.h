// Files that hold named arrays: .npy, .npz, .pt and .pth, pickles, HDF5, safetensors and CSV.
#pragma once

#include <fstream>
#include <map>
#include <optional>
#include <span>

#include "data/array.h"
#include "data/files.h"

namespace fg {

// Nested names are joined by slashes, as in "video1/rgb". An array that is the whole file has the empty name.
using Store = std::map<std::string, Array>;

inline constexpr const char* kStoreExtensions = "npy npz pt pth tar pkl pickle h5 hdf5 safetensors csv tsv";

// The content decides the format. Nothing is loaded: what cannot be mapped is converted once into the cache.
Store read_store(const Path& path);

// Contiguous float32 data sets are mapped, and other numeric ones converted once into the cache. The library
// gives zeros for what was never written, so such a data set comes back unreadable, as does a broken link.
Store read_hdf5(const Path& path);
bool has_hdf5();  // whether the library is installed

// RULSTM's databases, in `folder`/data.mdb: the key <video>_frame_<10 digits, from 1>.jpg holds bare numbers.
// Rows are read on demand. A missing one is replaced by one up to nine frames earlier, or else by zeros.
Store read_lmdb(const Path& folder);
bool has_lmdb();  // whether the build found the library

// `storage` gives the bytes of a PyTorch storage by its id. Dictionaries nest the names, and values that are
// no arrays are passed over.
Store parse_pickle(const Bytes& file, const std::function<Bytes(const std::string&)>& storage);

// float32, unless the `rows`, which are all of one size, can only be float16, bfloat16 or float64.
// Throws InputError if they fit both types of 16 bits.
const ElementType& number_type_of(const std::vector<std::string_view>& rows);

// An array whose `type` is not a plain number, as "<f4" is, comes back unreadable.
Array parse_npy(Bytes file);
Array numpy_array(Bytes elements, const std::string& type, const Shape& shape, bool column_major);

// Writes a matrix row by row, straight into `path`.
class NpyWriter {
 public:
  explicit NpyWriter(Path path);
  void add(std::span<const float> row);
  void finish();
  int64_t rows() const { return rows_; }
  int64_t width() const { return width_; }

 private:
  Path path_;
  std::ofstream out_;
  int64_t rows_ = 0, width_ = 0;
};

// A title and headings are skipped, and so is a column of text under a heading. Under an empty heading, or
// one such as "frame" or "time", a first column counts the rows and is no feature. It is converted once into
// the cache.
Array read_table(const Path& path);

bool heads_a_counter(const std::string& heading);  // if it is the first

// pandas heads unnamed columns with 0, 1, 2, ...
bool numbers_the_columns(std::span<const std::string> cells);

// The `width` numbers of a line, with commas, semicolons or spaces between them. Throws InputError otherwise.
std::vector<float> parse_row(const std::string& line, int64_t width);

// Columns are read by their place. Throws InputError if two of the files that are tables begin with the same
// headings in different orders.
void require_same_column_order(const std::vector<Path>& files);

// Each member by name. A stored one is mapped where it lies, a compressed one unpacked once into the cache.
std::map<std::string, Bytes> read_zip(const Path& path);

// One member, unpacked into memory, or nothing if the archive lacks it. Its size is taken from `room`, and
// InputError is thrown if that is too little.
std::optional<std::string> read_zip_member(const Path& path, const std::string& name, uint64_t& room);

// Each file is under 4 GiB.
void write_zip(const Path& path, const std::map<std::string, std::string>& files);

}  // namespace fg
