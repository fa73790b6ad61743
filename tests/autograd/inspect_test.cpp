#include "autograd/inspect.h"

#include "tests/support.h"

namespace fg {
namespace {

TEST(DrawTape, HasANodeForEachOpAndAnEdgeForEachUse) {
  const Tensor w = parameter(ones({2, 3}));
  const std::string graph = draw_tape(sum(relu(w) * w + ones({3})), {{"a \"weight\"", w}});
  EXPECT_TRUE(contains(graph, R"([label="a \"weight\"", style=filled)"));
  for (const char* op : {"relu", "multiply", "add", "sum"}) {
    EXPECT_TRUE(contains(graph, text("[label=\"", op, '"')));
  }
  EXPECT_EQ(std::count(graph.begin(), graph.end(), '>'), 5);
}

TEST(FindNan, NamesTheFirstOpForwardOrBackward) {
  const Tensor x = parameter(from_values({2}, {0, 4}));
  {
    const FindNan find_nan;
    EXPECT_TRUE(contains(error_of<Error>([&] { exp(log(x - 1)); }),
                         "log gave the first NaN. It was given:\n  [2] from -1 to 3"));
    EXPECT_TRUE(
        contains(error_of<Error>([&] { backward(sum(sqrt(x) * 0)); }), "the backward pass of sqrt gave"));
    EXPECT_TRUE(contains(error_of<Error>([&] { x* full({1}, NAN); }), "in the data or the weights"));
  }
  EXPECT_TRUE(std::isnan(log(x - 1).values()[0]));
}

}  // namespace
}  // namespace fg
