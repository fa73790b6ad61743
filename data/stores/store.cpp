#include "data/stores/store.h"

#include <set>

#include "data/cache_folder.h"
#include "data/faults.h"
#include "data/npy.h"
#include "data/parse.h"
#include "data/safetensors.h"
#include "data/stores/hdf5.h"
#include "data/stores/pickle.h"
#include "data/stores/zip.h"
#include "data/text/csv.h"

namespace fg {
namespace {

// PyTorch's archives have one top folder, with data.pkl and data/<storage>.
Store arrays_in_zip(const Path& path) {
  const std::map<std::string, Bytes> members = read_zip(path);
  Store store;
  for (const auto& [name, bytes] : members) {
    if (name.ends_with(".npy")) store.emplace(name.substr(0, name.size() - 4), parse_npy(bytes));
    if (!name.ends_with("/data.pkl")) continue;
    const std::string folder = name.substr(0, name.size() - 4) + '/';
    return parse_pickle(bytes, [&](const std::string& id) {
      if (!members.contains(folder + id)) throw InputError("the storage ", in_quotes(id), " is missing");
      return members.at(folder + id);
    });
  }
  return store;
}

// Rows above the first that is all numbers are a title or headings. Under an empty heading, or one such as
// "frame" or "time", a first column counts the rows and is no feature.
Array table_of_numbers(const Path& path) {
  return read_npy(cached_file(path, "table", [&](const Path& target) {
    const Bytes file = read_text(path);
    const std::string separators = likely_separators(file.view);
    const bool decimal_commas = separators[0] != ',' || file.view.substr(0, 4096).find_first_of(
                                                            ";\t", file.view.find('\n')) != std::string::npos;
    NpyWriter out(target);
    size_t skipped = 0;
    parse_csv(
        file.view, separators[decimal_commas && separators[0] == ',' ? 1 : 0], path, [&](const CsvRow& row) {
          std::vector<float> values;
          for (std::string cell : std::span(row.cells).subspan(std::min(skipped, row.cells.size()))) {
            if (decimal_commas) std::replace(cell.begin(), cell.end(), ',', '.');
            if (const auto number = parse_number(cell)) {
              values.push_back(static_cast<float>(std::clamp(*number, -1e38, 1e38)));
            } else if (out.rows() == 0 && !parse_number(row.cells[0])) {
              skipped = std::set<std::string>{"", "frame", "time", "timestamp", "index", "step"}.contains(
                            folded(row.cells[0]))
                            ? 1
                            : 0;
              return true;
            } else {
              throw InputError("line ", row.line, ": ", in_quotes(cell), " is no finite number");
            }
          }
          if (out.rows() > 0 && std::ssize(values) != out.width()) {
            throw InputError("line ", row.line, " has ", values.size(), " numbers, and those above ",
                             out.width());
          }
          // pandas heads unnamed columns with 0, 1, 2, ...
          bool counts_columns = out.rows() == 0 && values.size() > 2;
          for (size_t i = 0; i < values.size(); ++i) {
            counts_columns = counts_columns && row.cells[skipped + i] == text(i);
          }
          if (!counts_columns) out.add(values);
          return true;
        });
    out.finish();
  }));
}

}  // namespace

Store read_store(const Path& path) {
  const Bytes file = map_file(path);
  if (has_extension(path, "safetensors")) return read_safetensors(path).arrays;
  try {
    if (file.view.starts_with("PK")) return arrays_in_zip(path);
    if (file.view.starts_with("\x89HDF") || has_extension(path, "h5 hdf5")) return read_hdf5(path);
    if (file.view.starts_with('\x80') || has_extension(path, "pkl pickle pt pth tar")) {
      return parse_pickle(file, {});
    }
    return {{"", has_extension(path, "csv tsv") ? table_of_numbers(path) : parse_npy(file)}};
  } catch (const InputError& error) {
    throw InputError(std::string_view(error.what()).starts_with(path.string()) ? "" : path.string() + ": ",
                     error.what());
  }
}

}  // namespace fg
