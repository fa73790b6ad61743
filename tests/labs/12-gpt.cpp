// Lab 12: a GPT that writes text.
#include <cstdio>

#include "engine/profile.h"
#include "models/gpt2.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_gpt {
namespace {

constexpr int64_t kWords = 11, kWidth = 8;

// With weights large enough that every part counts.
Gpt2 small(int64_t depth) {
  Gpt2 model({.vocabulary = kWords, .positions = 16, .width = kWidth, .depth = depth, .heads = 2});
  model.to(kExact);
  for (const auto& [name, weight] : model.parameters()) assign(weight, normal(weight.shape(), kExact));
  return model;
}

Tensor random_tokens(int64_t count) { return squeeze(multinomial(ones({2, count, kWords}, kExact)), 2); }

void embeds() {
  const Gpt2 model = small(1);
  const Tensor tokens = random_tokens(4);
  for (const int64_t seen : {int64_t{0}, roll(1, 9)}) {
    const Tensor places = arange(16).to(kExact.device);
    const Tensor expected =
        gather(model.words.weight, tokens) + gather(model.positions.weight, slice(places, 0, seen, 4));
    require_close(model.embed(tokens, seen), expected, text("the embedding after ", seen, " tokens"));
  }
  backward(sum(model.embed(tokens, 0)));
  require(grad(model.words.weight).defined() && grad(model.positions.weight).defined(),
          "both tables must get a gradient");
}

void scores_the_next_token() {
  const Gpt2 model = small(1);
  const int64_t count = roll(3, 6);
  const Tensor tokens = random_tokens(count + 1);
  const Values numbers = tokens.values(), p = softmax(model.logits(model(tokens))).values();
  double total = 0;
  for (int64_t at = 0; at < tokens.numel(); ++at) {
    if (at % (count + 1) < count) total -= std::log(p[at * kWords + std::llround(numbers[at + 1])]);
  }
  const Tensor loss = model.loss(tokens);
  require(loss.numel() == 1 && loss.requires_grad(), "the loss must be one number on the tape");
  require(close(loss.item(), total / static_cast<double>(2 * count)), "the loss is ", loss.item(), " where ",
          total / static_cast<double>(2 * count), " is expected");
}

void masks() {
  for (const int64_t seen : {int64_t{0}, roll(1, 5)}) {
    const int64_t count = roll(2, 4), keys = seen + count;
    const Tensor mask = causal_mask(count, seen, kExact);
    require(mask.shape() == Shape{count, keys} && mask.options() == kExact, "the mask must be ",
            Shape{count, keys}, ", with the options given");
    for (int64_t i = 0; const double entry : mask.values()) {
      const bool hidden = i % keys > seen + i / keys;
      require(entry == (hidden ? -INFINITY : 0), "after ", seen, " tokens, query ", i / keys,
              hidden ? " must not see key " : " must see key ", i % keys);
      ++i;
    }
  }
}

void caches() {
  KeyValueCache cache;
  const Tensor keys = normal({2, 5, 3}), values = normal({2, 5, 3});
  for (const auto& [start, count] : {std::pair{0, 3}, {3, 1}, {4, 1}}) {
    cache.append(slice(keys, 1, start, count), slice(values, 1, start, count));
    require_close(cache.keys, slice(keys, 1, 0, start + count), "the keys");
    require_close(cache.values, slice(values, 1, 0, start + count), "the values");
  }
}

void samples() {
  const Tensor logits = from_values({3}, {1, draw(2, 2.5), 0});
  require(sample(logits, 0).dtype() == DType::int64 && sample(logits, 0).item() == 1,
          "at temperature 0, take the largest");
  for (const double temperature : {0.5, 2.0}) {
    const Tensor drawn = sample(expand(logits, {20000, 3}), temperature);
    require(drawn.shape() == Shape{20000, 1}, "each row needs a token, and the result is ", drawn.shape());
    const Tensor shares = reshape(mean(fg::one_hot(drawn, 3), 0), {3});
    require_close(shares, softmax(logits / temperature), text("the shares at temperature ", temperature),
                  0.05);
  }
}

void generates() {
  const Gpt2 model = small(2);
  const Tensor prompt = random_tokens(roll(2, 4));
  Tensor expected = prompt;
  for (int i = 0; i < 9; ++i) {
    const Tensor likeliest = argmax(model.logits(model(expected)), -1);
    expected = concat({expected, squeeze(slice(likeliest, 1, expected.size(1) - 1, 1), 2)}, 1);
  }
  const Profile profile;
  const Tensor written = model.generate(prompt, 9, 0);
  const double cached = profile.costs().at("gemm").flops;
  require(written.shape() == expected.shape() && written.values() == expected.values(), "the text is ",
          written, " where ", expected, " is expected");
  model.logits(model(expected));
  require(cached <= profile.costs().at("gemm").flops - cached,
          "it reads tokens again. Give the model only the newest.");
}

void writes() {
  const std::string verse = "row, row, row your boat, gently down the stream. ";
  const Tensor tokens = from_values({1, std::ssize(verse)}, {verse.begin(), verse.end()}, {DType::int64});
  const Gpt2 model({.vocabulary = 128, .positions = 64, .width = 32, .depth = 1, .heads = 2});
  fit(model, 160, 0.005, [&] { return model.loss(tokens); });
  const Values numbers = model.generate(slice(tokens, 1, 0, 3), std::ssize(verse) - 3, 0).values();
  const std::string written(numbers.begin(), numbers.end());
  std::printf("          %s\n", written.c_str());
  require(written == verse, "the model has not learned its verse");
}

const Lab kLab({
    {"embed", 15, embeds, "the first token is at position `seen`, and not always at 0."},
    {"loss", 20, scores_the_next_token, "the logits at position t are scored against the token at t + 1."},
    {"mask", 15, masks, "query i is token seen + i, and sees itself too."},
    {"cache", 10, caches, "tokens are axis 1, and the newest come last."},
    {"sample", 10, samples, "divide the logits by the temperature before the softmax."},
    {"generate", 15, generates, "feed the prompt once, and after that only the newest token."},
    {"write", 15, writes, "this runs on all the tasks above."},
});

}  // namespace
}  // namespace fg::lab::of_gpt
