#include "layers/conv.h"

namespace fg {

// A convolution is a linear layer on each patch, and starts as one does.
template <int Axes>
detail::Conv<Axes>::Conv(int64_t inputs, int64_t outputs, int64_t size, const ConvOptions& options, bool bias)
    : options(options) {
  const int64_t groups = options.groups;
  if (std::min({inputs, outputs, size, options.stride, options.dilation, groups}) < 1 ||
      options.padding < 0) {
    throw Error("Conv", Axes, "d: the inputs (", inputs, "), outputs (", outputs, "), size (", size,
                "), stride (", options.stride, "), dilation (", options.dilation, ") and groups (", groups,
                ") must be at least 1, and the padding (", options.padding, ") at least 0");
  }
  if (inputs % groups != 0 || outputs % groups != 0) {
    throw ShapeError("Conv", Axes, "d: there are ", groups, " groups, ", inputs, " inputs and ", outputs,
                     " outputs, but the groups must divide both");
  }
  Shape shape{outputs, inputs / groups};
  for (int axis = 0; axis < Axes; ++axis) shape.push_back(size);
  const Linear flat(shape.from(1).numel(), outputs, {.bias = bias});
  weight = parameter(reshape(flat.weight, shape));
  this->bias = flat.bias;
}

template struct detail::Conv<1>;
template struct detail::Conv<2>;

BatchNorm::BatchNorm(int64_t channels, double epsilon, double momentum)
    : running_mean(zeros({channels})), running_var(ones({channels})), epsilon(epsilon), momentum(momentum) {
  if (!(epsilon >= 0 && momentum >= 0 && momentum <= 1)) {
    throw Error("BatchNorm: epsilon is ", epsilon, " and momentum is ", momentum,
                ". Neither may be negative, and momentum is at most 1.");
  }
  weight = parameter(ones({channels}));
  bias = parameter(zeros({channels}));
}

Tensor BatchNorm::operator()(const Tensor& x) const {
  return batch_norm(x, weight, bias, running_mean, running_var, {training(), epsilon, momentum});
}

Tensor BatchNorm::with_relu(const Tensor& x, const Tensor& residual) const {
  const BatchNormOptions options{training(), epsilon, momentum, residual, /*relu=*/true};
  return batch_norm(x, weight, bias, running_mean, running_var, options);
}

void BatchNorm::list(Members& members) {
  WeightAndBias::list(members);
  members.add("running_mean", running_mean);
  members.add("running_var", running_var);
}

}  // namespace fg
