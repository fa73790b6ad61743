#include <cstdio>
#include <numeric>

#include "engine/kernels.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_strides {

// Each element holds its own place in memory, so a view's values show which places it reads.
Tensor counting(const Shape& shape) {
  Values values(shape.numel());
  std::iota(values.begin(), values.end(), 0);
  return from_values(shape, values, kExact);
}

void require_view(const Tensor& view, const Tensor& of, const Shape& shape,
                  const std::function<int64_t(int64_t, int64_t, int64_t)>& place) {
  require(view.shape() == shape, "the view's shape is ", view.shape(), " where ", shape, " is expected");
  require(view.storage() == of.storage(), "the result is a copy. It must share x's memory: use x.view.");
  const Values values = view.values();
  for (int64_t at = 0; at < shape.numel(); ++at) {
    const int64_t i = at / shape[2] / shape[1], j = at / shape[2] % shape[1], k = at % shape[2];
    require(values[at] == static_cast<double>(place(i, j, k)), "element ", Shape{i, j, k}, " of a view ",
            shape, " with strides ", view.strides(), " reads place ", values[at],
            " of memory, and should read place ", place(i, j, k));
  }
}

void strides() {
  const int64_t a = roll(2, 9), b = roll(2, 9), c = roll(2, 9);
  for (const auto& [shape, expected] :
       {std::pair<Shape, Shape>{{a, b, c}, {b * c, c, 1}}, {{a}, {1}}, {{}, {}}, {{a, 0, c}, {c, c, 1}}}) {
    require(contiguous_strides(shape) == expected, "the strides of ", shape, " are ", expected, ", not ",
            contiguous_strides(shape));
  }
}

void broadcast() {
  const int64_t a = roll(2, 5), b = roll(6, 9), c = roll(10, 13);
  const Shape cases[][3] = {
      {{a, b}, {a, b}, {a, b}},       {{a, 1}, {1, b}, {a, b}}, {{a, b, c}, {c}, {a, b, c}},
      {{b, 1}, {a, 1, c}, {a, b, c}}, {{}, {a}, {a}},           {{0, b}, {1, b}, {0, b}}};
  for (const auto& [x, y, expected] : cases) {
    for (const Shape& result : {broadcast_shapes("add", x, y), broadcast_shapes("add", y, x)}) {
      require(result == expected, x, " and ", y, " broadcast to ", expected, ", not ", result);
    }
  }
  require(refuses([&] {
            broadcast_shapes("add", {a, b}, {a});
          }),
          Shape{a, b}, " and ", Shape{a}, " must throw a ShapeError: shapes line up at their last axes");
}

void transposes() {
  const int64_t a = roll(2, 3), b = roll(4, 5), c = roll(6, 7);
  const Tensor x = counting({a, b, c});
  require_view(transpose(x, 0, 1), x, {b, a, c},
               [=](int64_t i, int64_t j, int64_t k) { return (j * b + i) * c + k; });
  require_view(transpose(transpose(x, 0, 1), -1, 0), x, {c, a, b},
               [=](int64_t i, int64_t j, int64_t k) { return (j * b + k) * c + i; });
}

void slices() {
  const int64_t b = roll(5, 8), c = roll(4, 7), start = roll(1, 3);
  const Tensor x = counting({3, b, c});
  require_view(slice(x, 1, start, 2), x, {3, 2, c},
               [=](int64_t i, int64_t j, int64_t k) { return (i * b + start + j) * c + k; });
  require_view(slice(slice(x, -1, 1, 3), 0, 1, 2), x, {2, b, 3},
               [=](int64_t i, int64_t j, int64_t k) { return ((i + 1) * b + j) * c + k + 1; });
  require(slice(x, 1, b, 0).shape() == Shape{3, 0, c}, "a slice of length 0 is an empty tensor");
}

void expands() {
  const int64_t a = roll(2, 4), b = roll(2, 4), c = roll(5, 7);
  const Tensor column = counting({b, 1}), x = counting({a, 1, c});
  require_view(expand(x, {a, b, c}), x, {a, b, c}, [=](int64_t i, int64_t, int64_t k) { return i * c + k; });
  require_view(expand(column, {a, b, c}), column, {a, b, c}, [](int64_t, int64_t j, int64_t) { return j; });
  require_view(expand(x.view({a, 1, 2}, {c, 1, 3}), {a, b, 2}), x, {a, b, 2},
               [=](int64_t i, int64_t, int64_t k) { return i * c + 3 * k; });
}

// k-means, with no loop over points or centres.
void clusters() {
  const Tensor truth = from_values({3, 2}, {0, 6, -5, -3, 5, -3}, kExact);
  const Tensor points = reshape(truth + 0.5 * normal({50, 3, 2}, kExact), {150, 2});
  Tensor centres = slice(points, 0, 0, 3);
  for (int round = 0; round < 3; ++round) {
    const Tensor offsets = reshape(points, {150, 1, 2}) - centres;  // [150, 3, 2]
    const Tensor members =
        transpose(softmax(-100 * reshape(sum(offsets * offsets, 2), {150, 3})), 0, 1);  // [3, 150]
    centres = matmul(members, points) / sum(members, 1);
  }
  std::printf("          the centres: %s\n", text(centres).c_str());
  require_close(centres, truth, "the centres that k-means found", 0.1);
}

const Lab kLab({
    {"strides", 15, strides, "the last axis has stride 1. Work leftwards, and count a size of 0 as 1."},
    {"broadcast", 20, broadcast,
     "line the shapes up at their last axes. A 1 gives way to the other size, even to a 0."},
    {"transpose", 15, transposes, "swap the strides as well as the sizes. An axis may be negative."},
    {"slice", 15, slices, "the strides stay. The first element moves by `start` strides of that axis."},
    {"expand", 20, expands, "a new or stretched axis has stride 0. The others keep x's stride."},
    {"k_means", 15, clusters, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_strides
