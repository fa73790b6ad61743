#include "tests/fuzz/parsers.h"

#include <fstream>
#include <iostream>

#include "data/files.h"
#include "data/labels/labels.h"
#include "data/parse.h"
#include "data/stores/features.h"
#include "data/stores/store.h"
#include "data/text/wordpiece.h"

namespace fg {

const std::vector<Parser>& parsers() {
  const auto labels = [](const Path& file) { read_labels(file); };
  const auto detections = [](const Path& file) { read_detections(file); };
  const auto features = [](const Path& file) { open_features(file, {{"a", "", {}, {}}}, 4); };
  const auto lists = [](const Path& file) {
    for (const char* name : {"actions.csv", "training.csv"}) {
      if (file.filename() != name && !std::filesystem::exists(file.parent_path() / name)) {
        std::filesystem::copy(Path("tests/fuzz/seeds") / name, file.parent_path());
      }
    }
    read_labels(file.parent_path(), {.target = "verb"});
  };
  const auto embeddings = [](const Path& file) { read_embeddings(file, {{"x", "x"}, {"y_z", "y z"}}); };
  const auto tokens = [](const Path& file) {
    static const WordPiece tokenizer("tests/golden/pretrained/mpnet/vocab.txt", /*uncased=*/true);
    tokenizer(std::string(map_file(file).view));
  };
  const auto exports = [](const Path& file) {
    read_labels(file, {.label_rate = 25,
                       .where = "tier:one",
                       .point_seconds = 1,
                       .inherited = {"label_rate", "where", "point_seconds"}});
  };

  // A changed archive fails its checksums, so this one is made of the changed parts, between form feeds.
  const auto workbook_parts = [](const Path& file) {
    std::vector<std::string> parts = split_at(std::string(map_file(file).view), '\f');
    parts.resize(5);
    const Path book = file.parent_path() / "parts.xlsx";
    write_zip(book, {{"xl/workbook.xml", parts[0]},
                     {"xl/_rels/workbook.xml.rels", parts[1]},
                     {"xl/styles.xml", parts[2]},
                     {"xl/sharedStrings.xml", parts[3]},
                     {"xl/sheet.xml", parts[4]}});
    read_labels(book);
  };
  static const std::vector<Parser> all = {
      {"annotations.json", "a.json", labels},
      {"results.json", "a.json", detections},
      {"sheet.csv", "a.csv", labels},
      {"sheet.csv", "a.csv", detections},
      {"exports/boris-tabular-c.tsv", "a.txt", exports},
      {"exports/subtitles-a.srt", "a.srt", labels},
      {"cues.vtt", "a.vtt", labels},
      {"exports/elan-eaf-a.eaf", "a.eaf", exports},
      {"exports/boris-project-a.boris", "a.boris", labels},
      {"exports/labelstudio-a.json", "a.json", exports},
      {"exports/excel-a.xlsx", "a.xlsx", labels},
      {"workbook.parts", "a.parts", workbook_parts},
      {"actions.csv", "1/actions.csv", lists},
      {"training.csv", "2/training.csv", lists},
      {"epic.csv", "3/EPIC_100_train.csv", labels},
      {"frames.txt", "groundTruth/a.txt",
       [](const Path& file) { read_labels(file.parent_path(), {.label_rate = 15}); }},
      {"a.npy", "a.npy", features},
      {"a.npz", "a.npz", features},
      {"a.pt", "a.pt", features},
      {"protocol-2.pkl", "all.pkl", features},
      {"subset-a.pickle", "all.pkl", features},
      {"features.csv", "a.csv", features},
      {"a.safetensors", "a.safetensors", embeddings},
      {"embeddings.json", "a.json", embeddings},
      {"row.txt", "a.txt", [](const Path& file) { parse_row(std::string(map_file(file).view), 4); }},
      {"sentence.txt", "a.txt", tokens},
  };
  return all;
}

bool accepts(const Parser& parser, std::string_view content, const Path& scratch) {
  const Path file = scratch / parser.file;
  std::filesystem::create_directories(file.parent_path());
  std::filesystem::remove_all(cache_folder() / "converted");
  std::ofstream(file, std::ios::binary) << content;
  try {
    parser.parse(file);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace fg

// `make fuzz` gives each input to every parser, or to those that read the files in FUZZ_ONLY, such as "a.eaf
// a.srt".
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const fg::Path scratch = fg::environment_variable("FUZZ_SCRATCH", "build/fuzz/scratch");
  static const std::string only = fg::environment_variable("FUZZ_ONLY", "");
  setenv("FOREGRAD_CACHE", (scratch / "cache").c_str(), 1);
  std::cerr.rdbuf(nullptr);
  for (const fg::Parser& parser : fg::parsers()) {
    if (!only.empty() && !fg::is_one_of(parser.file, only)) continue;
    fg::accepts(parser, {reinterpret_cast<const char*>(data), size}, scratch);
  }
  return 0;
}
