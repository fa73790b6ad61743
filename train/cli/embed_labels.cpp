#include "data/faults.h"
#include "data/labels/labels.h"
#include "data/stores/embeddings.h"
#include "train/cli/commands.h"
#include "train/pretrained/sentences.h"

namespace fg::cli {

Status embed_labels(const Arguments& arguments) {
  require_free_output(arguments);
  TrainingSettings settings;
  settings.assign(arguments.assignments);
  allow_only(arguments, label_keys());
  const std::vector<ActionClass> classes = read_labels(arguments.annotations, label_options(settings)).table;
  if (classes.empty()) throw InputError(arguments.annotations, " has no labels");
  std::vector<std::string> names, sentences;
  for (const ActionClass& action : classes) {
    names.push_back(action.name);
    sentences.push_back(action.words);
  }
  const std::string encoder = arguments.encoder.empty() ? kDefaultEncoder : arguments.encoder;
  const Tensor rows = embed_sentences(encoder, sentences, arguments.device);
  write_embeddings(arguments.out, rows, classes);
  print(arguments,
        {{"out", arguments.out},
         {"encoder", encoder},
         {"width", rows.size(1)},
         {"classes", names},
         {"words", sentences}},
        text("Wrote ", rows.size(1), " numbers for each of ", counted(std::ssize(classes), "label"), " to ",
             arguments.out, ". Train with them: --prototypes ", arguments.out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
