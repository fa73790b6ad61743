// The commands. main.cpp parses the line; each returns its exit status, or throws.
#pragma once

#include "train/run/request.h"

namespace fg::cli {

enum Status : int { kSuccess = 0, kFailure = 1, kBadInput = 2 };

struct Arguments {
  Device device = Device::cpu;
  bool device_given = false, json = false, overwrite = false;
  bool sweep = false, rollout = false, dense = false, save_logits = false, confident = false, video = false;
  std::optional<double> max_lag;
  double rate = 5;
  std::optional<int64_t> seed;
  std::string subject;  // the word after the command: a model, a run, a file or a benchmark
  std::string annotations, features, videos, predictions, out, resume, init, recipe, subset;
  std::string backbone, encoder, label, sls, suppression, rows, tape, keep = "both";
  std::vector<std::string> assignments, prototypes, inputs;
  int64_t max_steps = INT64_MAX, batch = 0, iters = 10, warmup = 3, image_size = 0, top = 5, seeds = 1;
};

// Writes a command's result to standard output, in the form that was asked for.
void print(const Arguments& arguments, const Json& object, const std::string& readable);

// The --set assignments, with --seed as one more.
std::vector<std::string> assignments_with_seed(const Arguments& arguments);

// Throws InputError if --set names any key but these.
void allow_only(const Arguments& arguments, const std::vector<std::string>& keys);

// Throws InputError if --out could not be written, or would replace a file without --overwrite.
void require_free_output(const std::string& file, bool overwrite);
inline void require_free_output(const Arguments& arguments) {
  require_free_output(arguments.out, arguments.overwrite);
}

// The keys that `predict` and `stream` may change.
std::vector<std::string> live_keys();

DataPlaces places_in(const Arguments& arguments);
std::string model_named(const std::string& word);  // "hat", "sgear", or nothing for no word

// With --seed and --backbone as assignments.
std::vector<std::string> training_assignments(const Arguments& arguments, const std::string& model);
TrainingRequest training_request(const Arguments& arguments, const std::string& model);

// Success, or 128 plus the number of the signal that stopped it, as shells report that.
Status status_of_training();

Status demo(const Arguments& arguments);
Status train(const Arguments& arguments);
Status check(const Arguments& arguments);
Status extract(const Arguments& arguments);
Status import_checkpoint(const Arguments& arguments);
Status reproduce(const Arguments& arguments);
Status predict(const Arguments& arguments);
Status stream(const Arguments& arguments);
Status report(const Arguments& arguments);
Status eval(const Arguments& arguments);
Status score(const Arguments& arguments);
Status fuse(const Arguments& arguments);
Status embed_labels(const Arguments& arguments);
Status neighbours(const Arguments& arguments);
Status recipes(const Arguments& arguments);
Status verify(const Arguments& arguments);
Status selftest(const Arguments& arguments);
Status bench(const Arguments& arguments);

}  // namespace fg::cli
