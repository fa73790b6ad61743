#include "autograd/ops.h"
#include "engine/kernels.h"

namespace fg {

// a, b, x, y and z are [rows, C], and the other tensors [C].
// out = the sum over the rows of (a - a_mean) (b - b_mean).
FG_KERNEL(centred_products, const Tensor& a, const Tensor& a_mean, const Tensor& b, const Tensor& b_mean,
          Tensor& out);
// y = (x - mean) scale + shift, plus z z_scale if z is defined, and then perhaps the ReLU of that.
FG_KERNEL(rescale, const Tensor& x, const Tensor& mean, const Tensor& scale, const Tensor& shift,
          const Tensor& z, const Tensor& z_scale, bool relu, Tensor& y);

namespace {

Tensor centred_products(const Tensor& a, const Tensor& a_mean, const Tensor& b, const Tensor& b_mean) {
  Tensor out(a_mean.shape(), a.options());
  dispatch::centred_products(a, a_mean, b, b_mean, out);
  return out;
}

void check_batch_norm(const Tensor& x, std::initializer_list<Tensor> per_channel,
                      const BatchNormOptions& options) {
  for (const Tensor& given : per_channel) {
    kernels::require_alike("batch_norm", {x, given, options.residual.defined() ? options.residual : x});
    if (x.rank() < 2 || given.shape() != Shape{x.size(1)}) {
      throw ShapeError("batch_norm: the input is ", x.shape(), ", but weights and statistics of ",
                       given.shape(), " need [N, ", given.numel(), ", ...]. The channels are axis 1.");
    }
  }
  if (options.residual.defined() && options.residual.shape() != x.shape()) {
    throw ShapeError("batch_norm: the input is ", x.shape(), ", but the residual is ",
                     options.residual.shape());
  }
  if (!(options.epsilon >= 0 && options.momentum >= 0 && options.momentum <= 1)) {
    throw Error("batch_norm: epsilon is ", options.epsilon, " and momentum is ", options.momentum,
                ". Neither may be negative, and momentum is at most 1.");
  }
  if (options.training && x.shape().with(1, 1).numel() == 1) {
    throw ShapeError("batch_norm: the input ", x.shape(),
                     " has one value for each channel, and so no variance. ",
                     "Every batch in training, the last one too, needs two samples. Outside training, call "
                     "set_training(false).");
  }
}

}  // namespace

// For one channel, with its n values in the batch and r = 1 / sqrt(variance + epsilon):
//   xhat = (x - mean) r        y = xhat * weight + bias
// With g = dy, or 0 where the ReLU gave 0:
//   dbias = sum g              dweight = sum g xhat              dresidual = g
// In training each x_i moves xhat directly, through the mean, and through the variance, as in layer_norm:
//   dx = weight r (g - dbias / n - xhat dweight / n)
// The running statistics are constants, and with them only the first term is left.
Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_var, const BatchNormOptions& options) {
  check_batch_norm(x, {weight, bias, running_mean, running_var}, options);
  const Tensor rows = kernels::as_pixels(x);
  const Tensor residual = options.residual.defined() ? kernels::as_pixels(options.residual) : Tensor();
  const auto n = static_cast<double>(rows.size(0));
  const bool from_batch = options.training && n > 0, relu = options.relu;

  Tensor mean = kernels::clone(running_mean), variance = running_var.detach();
  if (from_batch) {
    // <lab 11 statistics>
    mean = kernels::sum_to(rows, weight.shape()) / n;
    variance = centred_products(rows, mean, rows, mean) / n;
    // </lab>
  }
  if (from_batch && !recomputing) {
    // <lab 11 running>
    const Tensor unbiased = variance * (n / (n - 1));
    const double m = options.momentum;
    kernels::copy_into(running_mean, (1 - m) * running_mean + m * mean);
    kernels::copy_into(running_var, (1 - m) * running_var + m * unbiased);
    // </lab>
  }
  const Tensor r = 1 / sqrt(variance + options.epsilon), scale = weight.detach() * r;
  Tensor y(rows.shape(), x.options());
  dispatch::rescale(rows, mean, scale, kernels::contiguous(bias), residual, ones(r.shape(), r.options()),
                    relu, y);

  const auto backward = [rows, mean, r, scale, n, from_batch, activated = relu ? y : Tensor(),
                         adds = residual.defined()](const Tensor& dy) {
    Tensor g = kernels::as_pixels(dy), dx(rows.shape(), dy.options());
    if (activated.defined()) g = kernels::map(fn::Backward<fn::Relu>{}, activated, g);
    Tensor dweight, dbias;
    // <lab 11 batch_norm_backward>
    dbias = kernels::sum_to(g, r.shape());
    const Tensor g_mean = dbias * (from_batch ? 1 / n : 0);  // sum xhat is then 0, and centring g rounds less
    dweight = centred_products(g, g_mean, rows, mean) * r;
    if (from_batch) {
      dispatch::rescale(rows, mean, -scale * r * dweight / n, -scale * g_mean, g, scale, /*relu=*/false, dx);
    } else {
      dx = g * scale;
    }
    // </lab>
    const Tensor dresidual = adds ? kernels::as_images(g, dy.shape()) : Tensor();
    return Grads{kernels::as_images(dx, dy.shape()), dweight, dbias, dresidual};
  };
  return record("batch_norm", kernels::as_images(y, x.shape()), {x, weight, bias, options.residual},
                backward);
}

}  // namespace fg
