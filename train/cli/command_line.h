// A command declares its options here, calls parse(), and prints its result. CLI11 does the parsing.
#pragma once

#include "train/model.h"

namespace CLI {
class App;
}

namespace fg::cli {

enum Status : int { kSuccess = 0, kFailure = 1, kBadInput = 2 };

class CommandLine {
 public:
  // `read_arguments` fills in the options of `command`, or throws.
  CommandLine(CLI::App& command, std::function<void()> read_arguments);

  // A name with no dashes is a word that follows the command. `kind` stands for the value in the help.
  void option(const char* name, std::string& value, const std::string& kind, const std::string& about);
  void option(const char* name, Path& value, const std::string& kind, const std::string& about);
  void option(const char* name, std::vector<std::string>& values, const char* kind, const char* about);
  void option(const char* name, int64_t& value, int64_t low, int64_t high, const char* about);
  void option(const char* name, double& value, const char* kind, double low, double high, const char* about);
  void flag(const char* name, bool& value, const char* about);

  void require(const std::vector<std::string>& names);
  void exclude(const char* name, const std::vector<std::string>& others);

  // Options that several commands have.
  void run_option(Path& run);
  void annotations_option(Path& annotations);
  void data_options(DataPlaces& places, bool videos_with_features = false);
  void set_option(const char* about);              // into `assignments`
  void backbone_option();                          // likewise, as the setting extractor
  void out_option(Path& file, const char* about);  // with --overwrite. parse() checks that it can be written

  // Reads the line, and sets the engine up as the options of every command say.
  void parse();
  bool has(const char* name) const;

  std::vector<std::string> assignments_with_seed() const;

  // To standard output, in the form that was asked for.
  void print(const Json& object, const std::string& lines) const;
  void print(const Printout& result) const { print(result.object, result.lines); }
  void print_profile() const;

  Device device = Device::cpu;
  std::optional<int64_t> seed;
  std::vector<std::string> assignments;
  bool json = false, overwrite = false;

 private:
  struct Observers;

  CLI::App& command_;
  std::function<void()> read_arguments_;
  const Path* out_ = nullptr;
  std::string backbone_;
  std::shared_ptr<Observers> observers_;
};

// Throws InputError if `file` could not be written, or would replace one without --overwrite.
void require_free_output(const Path& file, bool overwrite);

// The commands, each in the file of its name. One returns its exit status, or throws.
Status demo(CommandLine& line);
Status check(CommandLine& line);
Status convert(CommandLine& line);
Status extract(CommandLine& line);
Status import(CommandLine& line);
Status train(CommandLine& line);
Status reproduce(CommandLine& line);
Status embed_labels(CommandLine& line);
Status recipes(CommandLine& line);
Status predict(CommandLine& line);
Status stream(CommandLine& line);
Status report(CommandLine& line);
Status eval(CommandLine& line);
Status compare(CommandLine& line);
Status score(CommandLine& line);
Status fuse(CommandLine& line);
Status neighbours(CommandLine& line);
Status verify(CommandLine& line);
Status selftest(CommandLine& line);
Status bench(CommandLine& line);

}  // namespace fg::cli
