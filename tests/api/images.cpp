// Convolution, pooling, BatchNorm and image files.
#include <fstream>

#include "expect.h"

using namespace fg;

int main(int, char** argv) {
  const Path file = Path(argv[0]).parent_path() / "stripes.ppm";  // 4 x 2, with two red columns in the middle
  const std::string black(3, '\0'), red("\xFF\0\0", 3), row = black + red + red + black;
  std::ofstream(file, std::ios::binary) << "P6 4 2 255\n" << row << row;
  const Tensor image = load_image(file);
  EXPECT(image.shape() == Shape{3, 2, 4} && is(slice(image, 0, 0, 1), {0, 1, 1, 0, 0, 1, 1, 0}));
  EXPECT(is(load_image(file, /*side=*/2), {1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT(throws<InputError>("side", [&] { load_image(file, -1); }));
  EXPECT(throws<InputError>("missing.png", [&] { load_image("missing.png"); }));

  const Tensor x = from_values({1, 1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT(is(conv2d(x, ones({1, 1, 2, 2}), ones({1}), ConvOptions{.stride = 2}), {15, 23}));
  EXPECT(is(conv1d(reshape(x, {1, 2, 4}), ones({1, 2, 4})), {36}));
  EXPECT(is(max_pool2d(x, 2, 2), {6, 8}) && is(avg_pool2d(x, 2, 2), {3.5, 5.5}));

  const Conv2d conv(1, 3, 3, {.padding = 1}, /*bias=*/false);
  EXPECT(conv(x).shape() == Shape{1, 3, 2, 4} && Conv1d(2, 3, 4).num_parameters() == 27);

  BatchNorm norm(1, /*epsilon=*/0);
  const Tensor pair = from_values({2, 1}, {1, 3});
  EXPECT(is(norm(pair), {-1, 1}) && is(norm.running_mean, {0.2}) && is(norm.with_relu(pair, pair), {0, 4}));
  const BatchNormOptions evaluation{.training = false, .epsilon = 0};
  EXPECT(is(batch_norm(pair, ones({1}), zeros({1}), ones({1}), full({1}, 4), evaluation), {0, 1}));
  return failures;
}
