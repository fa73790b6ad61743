// Sentence embeddings from a pretrained MPNet.
#include "data/hub.h"
#include "data/text/wordpiece.h"
#include "models/mpnet.h"
#include "train/pretrained/pretrained.h"
#include "train/run/progress.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

// Read before the weights, which may be a long download.
Json read_mpnet_description(ModelFiles& files) {
  Json description = files.read_object("config.json");
  for (const auto& [key, needed] : {std::pair("model_type", "mpnet"), {"hidden_act", "gelu"}}) {
    if (!description.contains(key) || description[key] == needed) continue;
    throw InputError((files.folder() / "config.json"), ": ", key, " is ", excerpt(description[key]),
                     ", and only ", needed, " is supported. Give an MPNet, such as ", kDefaultEncoder, '.');
  }
  return description;
}

// transformers 5 saves only tokenizer.json.
WordPiece load_tokenizer(ModelFiles& files) {
  std::optional<Path> vocabulary = files.find("vocab.txt");
  if (!vocabulary) vocabulary = files.find("tokenizer.json");
  if (!vocabulary) {
    files.refuse_without("vocab.txt", "Nor has it a tokenizer.json. Save the tokenizer there too.");
  }
  return {*vocabulary,
          /*uncased=*/field(files.read_object("tokenizer_config.json"), "do_lower_case") != false};
}

Mpnet load_mpnet(const Safetensors& file, const Json& description) {
  TensorMap weights =
      file.group(file.arrays.contains("mpnet.embeddings.word_embeddings.weight") ? "mpnet." : "");
  std::erase_if(weights, [](const auto& entry) {
    return entry.first.starts_with("pooler.") || entry.first.ends_with("position_ids");
  });
  const auto shape_of = [&](const std::string& name) {
    if (weights.contains(name) && weights[name].rank() == 2 && weights[name].numel() > 0) {
      return weights[name].shape();
    }
    throw InputError(file.path, " is not an MPNet: it has no matrix ", name);
  };
  const Shape words = shape_of("embeddings.word_embeddings.weight");
  MpnetConfig config{.vocabulary = words[0],
                     .positions = shape_of("embeddings.position_embeddings.weight")[0],
                     .width = words[1],
                     .depth = 0,
                     .heads = shape_of("encoder.relative_attention_bias.weight")[1],
                     .ffn_width = shape_of("encoder.layer.0.intermediate.dense.weight")[0],
                     .epsilon = as_number(field(description, "layer_norm_eps")).value_or(1e-5)};
  while (weights.contains(text("encoder.layer.", config.depth, ".intermediate.dense.weight"))) ++config.depth;
  if (config.width % config.heads != 0) {
    throw InputError(file.path, ": ", config.heads, " heads do not divide the width, ", config.width);
  }
  Mpnet network(config);
  load_state(weights, network.state(), file.path);
  return network;
}

}  // namespace

Tensor embed_sentences(const std::string& encoder, const std::vector<std::string>& sentences, Device device) {
  constexpr size_t kBatch = 128;
  ModelFiles files(encoder);
  const Json description = read_mpnet_description(files);
  const WordPiece tokenizer = load_tokenizer(files);
  Mpnet network = load_mpnet(files.weights(), description);
  network.to({.device = device});
  if (tokenizer.size() > network.words.size(0)) {
    throw InputError(files.folder(), ": the vocabulary has ", tokenizer.size(),
                     " tokens, and the model only ", network.words.size(0));
  }

  // Sentences of one length go through together, so there is no padding to mask.
  std::map<int64_t, std::vector<size_t>> by_length;
  for (size_t i = 0; i < sentences.size(); ++i) {
    const auto length = std::ssize(tokenizer(sentences[i])), limit = network.positions.size(0) - 2;
    if (length > limit) {
      throw InputError(in_quotes(sentences[i]), " has ", length, " tokens, and the encoder reads at most ",
                       limit);
    }
    by_length[length].push_back(i);
  }
  const NoGrad no_grad;
  Progress progress(std::ssize(sentences), "labels");
  std::vector<Tensor> rows(sentences.size());
  for (const auto& [length, members] : by_length) {
    for (size_t first = 0; first < members.size(); first += kBatch) {
      const auto batch = std::span(members).subspan(first, std::min(kBatch, members.size() - first));
      std::vector<double> tokens;
      for (const size_t i : batch) std::ranges::copy(tokenizer(sentences[i]), std::back_inserter(tokens));
      const Tensor means =
          network(from_values({std::ssize(batch), length}, tokens, {DType::int64, device})).to(Options{});
      for (int64_t row = 0; const size_t i : batch) rows[i] = slice(means, 0, row++, 1);
      progress.advance(std::ssize(batch), "embedding");
    }
  }
  return concat(rows, 0);
}

}  // namespace fg
