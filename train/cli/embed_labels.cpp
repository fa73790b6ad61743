#include "data/stores/features.h"
#include "train/cli/command_line.h"
#include "train/pretrained/pretrained.h"

namespace fg::cli {

Status embed_labels(CommandLine& line) {
  Path annotations, out;
  std::string encoder = kDefaultEncoder;
  line.annotations_option(annotations);
  line.out_option(out, "Write them here: .safetensors, .npy or .json");
  line.set_option("How to read the annotations, such as columns=label:Behavior");
  line.option("--encoder", encoder, "NAME|DIR", "A pretrained MPNet [" + encoder + "]");
  line.require({"--annotations", "--out"});
  line.parse();

  TrainingSettings settings;
  settings.assign_only(line.assignments, label_keys());
  const std::vector<ActionClass> classes = read_labels(annotations, label_options(settings)).table;
  if (classes.empty()) throw InputError(annotations, " has no labels");
  const std::vector<std::string> sentences = transformed(classes, &ActionClass::words);
  const Tensor rows = embed_sentences(encoder, sentences, line.device);
  write_embeddings(out, rows, classes);
  line.print({{"out", out.string()},
              {"encoder", encoder},
              {"width", rows.size(1)},
              {"classes", names_of(classes)},
              {"words", sentences}},
             text("Wrote ", rows.size(1), " numbers for each of ", counted(std::ssize(classes), "label"),
                  " to ", out, ". Train with them: --prototypes ", out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
