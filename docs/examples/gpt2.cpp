// GPT-2 (Radford et al., 2019). FOLDER has the config.json and model.safetensors of openai-community/gpt2.
//   gpt2 generate FOLDER TOKEN...          continues a list of token numbers, with the likeliest each time
//   gpt2 finetune FOLDER FILE STEPS OUT    trains on a file of token numbers, and writes the folder OUT
//   gpt2 chars FILE [STEPS]                trains a small model on any text, letter by letter
#include <foregrad/foregrad.h>

#include <fstream>
#include <iostream>
#include <iterator>

using namespace fg;

struct Cache {
  Tensor keys, values;  // [B, tokens so far, width]
};

struct Block : Module {
  Block(int64_t width, int64_t heads) : width(width), heads(heads) {}

  // x is [B, N, width]. Once the cache has anything in it, N must be 1: that token may see all before it.
  Tensor operator()(Tensor x, Cache& cache) const {
    const auto parts = split(qkv(norm1(x)), -1, {width, width, width});
    const bool is_first = !cache.keys.defined();
    cache.keys = is_first ? parts[1] : concat({cache.keys, parts[1]}, 1);
    cache.values = is_first ? parts[2] : concat({cache.values, parts[2]}, 1);
    x = x + proj(attention(parts[0], cache.keys, cache.values, {.heads = heads, .causal = is_first}));
    return x + down(gelu_tanh(up(norm2(x))));
  }

  void list(Members& members) override {
    members.add("ln_1", norm1);
    members.add("attn.c_attn", qkv);
    members.add("attn.c_proj", proj);
    members.add("ln_2", norm2);
    members.add("mlp.c_fc", up);
    members.add("mlp.c_proj", down);
  }

  static constexpr LinearOptions kStyle{.deviation = 0.02, .transposed = true};
  int64_t width, heads;
  LayerNorm norm1{width}, norm2{width};
  Linear qkv{width, 3 * width, kStyle}, proj{width, width, kStyle};
  Linear up{width, 4 * width, kStyle}, down{4 * width, width, kStyle};
};

struct Gpt : Module {
  Gpt(int64_t vocabulary, int64_t context, int64_t width, int64_t depth, int64_t heads)
      : words(vocabulary, width), positions(context, width), norm(width) {
    for (const Tensor& table : {words.weight, positions.weight}) assign(table, 0.02 * table.detach());
    for (int64_t i = 0; i < depth; ++i) blocks.emplace_back(width, heads);
  }

  // The tokens [B, N] follow those in the caches. Gives the logits of each successor, [B, N, vocabulary].
  Tensor operator()(const Tensor& tokens, std::vector<Cache>& caches) const {
    const int64_t seen = caches.empty() ? 0 : caches[0].keys.size(1);
    caches.resize(blocks.size());
    Tensor x = words(tokens) + slice(positions.weight, 0, seen, tokens.size(1));
    for (size_t i = 0; i < blocks.size(); ++i) x = blocks[i](x, caches[i]);
    return linear(norm(x), words.weight);  // the table of words is the output layer too
  }

  void list(Members& members) override {
    members.add("wte", words);
    members.add("wpe", positions);
    members.add("h", blocks);
    members.add("ln_f", norm);
  }

  Embedding words, positions;
  std::vector<Block> blocks;
  LayerNorm norm;
};

// Appends `count` tokens. At temperature 0, each is the likeliest.
std::vector<double> generate(const Gpt& model, std::vector<double> tokens, int count, double temperature) {
  const NoGrad no_grad;
  const int64_t context = model.positions.weight.size(0);
  std::vector<Cache> caches;
  for (int64_t unread = std::min(std::ssize(tokens), context); count > 0; --count, unread = 1) {
    if (!caches.empty() && caches[0].keys.size(1) == context) {  // full, so start again from the later half
      caches.clear();
      unread = (context + 1) / 2;
    }
    const Tensor input = from_values({1, unread}, {tokens.end() - unread, tokens.end()}, {DType::int64});
    const Tensor logits = slice(model(input, caches), 1, unread - 1, 1);
    const Tensor next = temperature > 0 ? multinomial(softmax(logits / temperature)) : argmax(logits, -1);
    tokens.push_back(next.item());
  }
  return tokens;
}

// Each step learns from `batch` random passages of the text.
void train(const Gpt& model, const std::vector<double>& tokens, int steps, int64_t batch, double lr) {
  if (tokens.size() < 2 || steps < 1) throw InputError("training needs at least two tokens and one step");
  const Tensor all = from_values({std::ssize(tokens)}, tokens, {DType::int64});
  const int64_t length = std::min({int64_t{64}, all.numel() - 1, model.positions.weight.size(0)});
  AdamW optimizer({{model.parameters(), lr, /*weight_decay=*/0.01}});
  for (int step = 1; step <= steps; ++step) {
    std::vector<Tensor> passages;
    for (const double start : uniform({batch}, 0, all.numel() - length, {DType::float64}).values()) {
      passages.push_back(slice(all, 0, static_cast<int64_t>(start), length + 1));
    }
    const Tensor rows = stack(passages, 0);
    std::vector<Cache> caches;
    const Tensor loss =
        mean(cross_entropy(model(slice(rows, 1, 0, length), caches), slice(rows, 1, 1, length)));
    optimizer.zero_grad();
    backward(loss);
    clip_grad_norm(model.parameters(), 1);
    optimizer.step();
    if (step <= 10 || step % 50 == 0) std::cerr << "step " << step << ": loss " << loss.item() << '\n';
  }
}

std::string read_file(const Path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in || std::filesystem::is_directory(path)) throw InputError("cannot read the file ", path);
  return {std::istreambuf_iterator<char>(in), {}};
}

std::vector<double> numbers_in(const std::string& words) {
  std::istringstream in(words);
  const std::vector<double> numbers{std::istream_iterator<int64_t>(in), {}};
  if (!in.eof() || numbers.empty() || words.find('-') != std::string::npos) {
    throw InputError("whole numbers from 0 are needed, not: ", words.substr(0, 40));
  }
  return numbers;
}

Gpt load(const Path& folder) {
  const std::string config = read_file(folder / "config.json");
  const auto value_of = [&](const std::string& key) -> std::string {  // empty if it is missing
    const size_t at = config.find('"' + key + '"');
    if (at == std::string::npos) return "";
    const size_t value = config.find_first_not_of(": \t\r\n", at + key.size() + 2);
    return config.substr(value, config.find_first_of(",} \t\r\n", value) - value);
  };
  const auto setting = [&](const std::string& key) {
    if (value_of(key).empty()) throw InputError(folder / "config.json", " has no ", key);
    return static_cast<int64_t>(numbers_in(value_of(key))[0]);
  };
  for (const auto& [key, usual] : {std::pair{"activation_function", "\"gelu_new\""},
                                   {"layer_norm_epsilon", "1e-05"},
                                   {"scale_attn_weights", "true"},
                                   {"scale_attn_by_inverse_layer_idx", "false"}}) {
    if (value_of(key).empty() || value_of(key) == usual) continue;
    throw InputError(folder / "config.json", " has ", key, ' ', value_of(key), ", and GPT-2's is ", usual);
  }
  Gpt model(setting("vocab_size"), setting("n_positions"), setting("n_embd"), setting("n_layer"),
            setting("n_head"));
  const Safetensors file = read_safetensors(folder / "model.safetensors");
  TensorMap weights = file.group("transformer.");  // where newer checkpoints have them
  if (weights.empty()) weights = file.group();
  std::erase_if(weights,
                [](const auto& entry) { return entry.first.ends_with(".attn.bias"); });  // stored masks
  model.load(weights);
  return model;
}

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() >= 3 && args[0] == "generate") {
    std::string prompt;
    for (size_t i = 2; i < args.size(); ++i) prompt += args[i] + ' ';
    for (const double token : generate(load(args[1]), numbers_in(prompt), 32, 0)) std::cout << token << ' ';
  } else if (args.size() == 5 && args[0] == "finetune") {
    const std::vector<double> tokens = numbers_in(read_file(args[2]));
    const Gpt model = load(args[1]);
    const Path out = args[4];
    std::filesystem::create_directories(out);
    if (!std::filesystem::is_empty(out)) throw InputError(out, " is not empty. Name a new folder.");
    train(model, tokens, numbers_in(args[3])[0], /*batch=*/4, /*lr=*/5e-5);
    write_safetensors(out / "model.safetensors", model.state(), {{"format", "pt"}});
    std::filesystem::copy(Path(args[1]) / "config.json", out);
  } else if ((args.size() == 2 || args.size() == 3) && args[0] == "chars") {
    std::vector<double> tokens;
    for (const unsigned char byte : read_file(args[1])) tokens.push_back(byte);
    const Gpt model(/*vocabulary=*/256, /*context=*/64, /*width=*/128, /*depth=*/3, /*heads=*/4);
    train(model, tokens, args.size() == 3 ? numbers_in(args[2])[0] : 1000, /*batch=*/16, /*lr=*/7e-4);
    for (const double byte : generate(model, {tokens[0]}, 500, 0.7)) {
      std::cout.put(static_cast<unsigned char>(byte));
    }
  } else {
    throw InputError(
        "usage: gpt2 generate FOLDER TOKEN... | finetune FOLDER FILE STEPS OUT | chars FILE [STEPS]");
  }
  std::cout << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
