#include "engine/patches.h"
#include "layers/conv.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_convolution {

void finds_inputs() {
  const Slide slide(/*inputs=*/7, /*size=*/3, /*stride=*/3, /*padding=*/1, /*dilation=*/2);
  const int64_t expected[2][3] = {{-1, 1, 3}, {2, 4, 6}};
  for (int output = 0; output < 2; ++output) {
    for (int tap = 0; tap < 3; ++tap) {
      const int64_t found = slide.input_of(output, tap);
      require(found == expected[output][tap], "with a stride of 3, a padding of 1 and a dilation of 2, tap ",
              tap, " of output ", output, " reads ", expected[output][tap], ", not ", found);
    }
  }
  const int64_t inputs = roll(3, 9);
  const Slide padded(inputs, 5, 1, 2);
  require(padded.input_of(0, 0) == -1 && padded.input_of(inputs - 1, 3) == -1,
          "padding lies at both ends, and all of it is -1");
}

// The tuned kernels say what the plain ones, which this lab writes, must give. -1 stands for the value, 0 for
// the gradient of the input, and 1 for that of the weight.
template <int Gradient>
void convolves() {
  for (const auto& [what, options] : {std::pair("a convolution", ConvOptions{}),
                                      {"a convolution with a stride, padding and dilation", {2, 2, 2}},
                                      {"a convolution in groups", {1, 1, 1, 2}}}) {
    const Tensor x = normal({2, 4, roll(5, 6), roll(7, 8)}), w = normal({6, 4 / options.groups, 3, 2});
    const auto run = [&, chosen = options](Device device) {
      std::vector<Tensor> inputs = {x.to({DType::float64, device}), w.to({DType::float64, device})};
      if (Gradient >= 0) inputs[Gradient] = parameter(inputs[Gradient]);
      const Tensor y = conv2d(inputs[0], inputs[1], {}, chosen);
      if (Gradient < 0) return y;
      backward(sum(sin(y)));
      return grad(inputs[Gradient]);
    };
    require_close(run(Device::reference), run(Device::cpu),
                  text(Gradient < 0 ? "" : "the gradient of ", what), 1e-9);
  }
}

void pools() {
  const Tensor x = normal({2, 3, roll(5, 6), roll(7, 8)}, kExact) - 5;
  for (const auto pool : {max_pool2d, avg_pool2d}) {
    const auto f = [&](Args a) { return pool(a[0], 3, 2, 1); };
    const std::string what = pool == max_pool2d ? "max_pool2d of negative numbers" : "avg_pool2d";
    const Tensor tuned = x.to(Device::cpu), y = f({tuned}), dy = normal(y.shape(), y.options());
    require_close(f({x}), y, what, 1e-9);
    require_close(gradients_of(f, {x}, dy.to(kExact))[0], gradients_of(f, {tuned}, dy)[0],
                  "the gradient of " + what, 1e-9);
  }
}

// Two channels, with the means 3 and 20 + shift, and the variances 14 / 3 and 200 / 3.
Tensor two_channels(double shift) {
  return from_values({3, 2}, {1, 10 + shift, 2, 20 + shift, 6, 30 + shift}, kExact);
}

void normalises() {
  BatchNorm norm(2, /*epsilon=*/0);
  norm.to(kExact);
  const double a = std::sqrt(3.0 / 14), b = std::sqrt(1.5);
  require_close(norm(two_channels(draw(-9, 9))), from_values({3, 2}, {-2 * a, -b, -a, 0, 3 * a, b}, kExact),
                "the normalised batch", 1e-9);
}

void keeps_averages() {
  const double m = draw(0.1, 0.4), shift = draw(-9, 9), kept = (1 - m) * (1 - m);
  BatchNorm norm(2, 1e-5, m);
  norm.to(kExact);
  for (int i = 0; i < 2; ++i) norm(two_channels(shift));
  require_close(norm.running_mean, (1 - kept) * from_values({2}, {3, 20 + shift}, kExact), "running_mean",
                1e-9);
  require_close(norm.running_var, kept + (1 - kept) * from_values({2}, {7, 100}, kExact), "running_var",
                1e-9);
}

void differentiates_batch_norm() {
  for (const bool training : {true, false}) {
    const auto f = [&](Args a) {
      return batch_norm(a[0], a[1], a[2], ones({3}, kExact), full({3}, 2, kExact), {training});
    };
    const CheckResult result =
        gradcheck(f, {normal({4, 3, 2}, kExact) + 2, normal({3}, kExact), normal({3}, kExact)});
    require(static_cast<bool>(result), training ? "in training, " : "with the running statistics, ",
            result.message);
  }
}

struct StripeReader : Module {
  void list(Members& members) override {
    members.add("conv", conv);
    members.add("norm", norm);
    members.add("head", head);
  }
  Tensor operator()(const Tensor& images) const {
    return head(reshape(max_pool2d(relu(norm(conv(images))), 4, 4), {-1, 6}));
  }

  Conv2d conv{1, 6, 3};
  BatchNorm norm{6};
  Linear head{6, 2};
};

// A line crosses each image, anywhere. It is flat in one class and upright in the other.
void trains() {
  Values pixels, labels;
  for (int image = 0; image < 32; ++image) {
    const int64_t line = roll(1, 4);
    for (int at = 0; at < 36; ++at) {
      pixels.push_back(draw(0, 0.3) + ((image % 2 == 0 ? at / 6 : at % 6) == line ? 1 : 0));
    }
    labels.push_back(image % 2);
  }
  const Tensor x = from_values({32, 1, 6, 6}, pixels, kExact);
  const Tensor classes = from_values({32}, labels, {DType::int64, Device::reference});
  StripeReader model;
  model.to(kExact);
  fit(model, 60, 0.03, [&] { return mean(cross_entropy(model(x), classes)); });
  model.set_training(false);
  require_accuracy(model(x), labels, 0.9);
}

const Lab kLab({
    {"input_of", 5, finds_inputs,
     "a patch starts `padding` before output * stride, and its taps are `dilation` apart."},
    {"each_product", 20, convolves<-1>,
     "pass over taps that read padding. Filter f reads only the channels of group f / group_filters."},
    {"input_gradient", 5, convolves<0>, "an input pixel lies in several patches, so add to dx."},
    {"weight_gradient", 5, convolves<1>, "every patch uses the same weights, so add to dweight."},
    {"pool", 15, pools, "padding never wins a maximum, but an average counts it. Store the winning tap."},
    {"statistics", 10, normalises,
     "the variance that normalises divides by n. This runs on the task `running` too."},
    {"running", 10, keeps_averages, "the running variance takes the unbiased one, which divides by n - 1."},
    {"batch_norm_backward", 20, differentiates_batch_norm,
     "in training each x moves the mean and the variance too. The running statistics are constants."},
    {"network", 10, trains, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_convolution
