// Convolution and pooling. Their kernels see images as [pixels, channels], so that a patch is a few long runs
// of memory. Results are views of that layout, and pass from one layer to the next without a copy.
#include "autograd/ops.h"
#include "engine/kernels.h"
#include "engine/patches.h"
#include "engine/storage.h"

namespace fg {

// x is [input pixels, C], y is [output pixels, F], and weight is [F, taps, C / groups]. bias may be
// undefined. No size is 0.
FG_KERNEL(conv, const Patches& patches, const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y);
FG_KERNEL(conv_input_gradient, const Patches& patches, const Tensor& weight, const Tensor& dy, Tensor& dx);
FG_KERNEL(conv_weight_gradient, const Patches& patches, const Tensor& x, const Tensor& dy, Tensor& dweight);
// The maximum of each patch, with its tap in `winners`. If that is undefined, the average.
FG_KERNEL(pool, const Patches& patches, const Tensor& x, Tensor& winners, Tensor& y);
FG_KERNEL(pool_backward, const Patches& patches, const Tensor& winners, const Tensor& dy, Tensor& dx);

namespace {

// The patches of x [N, C, H, W], or of x [N, C, L] as an image of one row.
Patches patches_in(const char* op, const Tensor& x, const Shape& sizes, const ConvOptions& options) {
  constexpr int64_t kMost = 1 << 24;
  const int64_t stride = options.stride, padding = options.padding, dilation = options.dilation;
  const auto along = [&](int axis) {
    const int64_t length = x.size(2 + axis), size = sizes[axis];
    if (std::min({size, stride, dilation, padding + 1}) < 1 ||
        std::max({size, stride, dilation, padding}) > kMost) {
      throw ShapeError(op, ": the size is ", size, ", the stride ", stride, ", the dilation ", dilation,
                       " and the padding ", padding,
                       ". The padding must be from 0, and the others from 1, to ", kMost);
    }
    if (const int64_t span = (size - 1) * dilation + 1; length == 0 || span > length + 2 * padding) {
      throw ShapeError(op, ": a patch that spans ", span, " does not fit in axis ", 2 + axis,
                       " of the input ", x.shape(), " with a padding of ", padding,
                       ". Use a larger input, or more padding.");
    }
    return Slide(length, size, stride, padding, dilation);
  };
  return sizes.rank() == 1 ? Patches{Slide(1, 1), along(0)} : Patches{along(0), along(1)};
}

Shape output_shape(const Tensor& x, const Patches& patches, int64_t channels) {
  const Shape shape = x.shape().with(1, channels).with(-1, patches.across.outputs);
  return x.rank() == 3 ? shape : shape.with(2, patches.down.outputs);
}

void check_conv(const char* op, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
                int64_t groups) {
  kernels::require_alike(op, {x, weight, bias.defined() ? bias : x});
  if (x.rank() != rank || weight.rank() != rank) {
    throw ShapeError(op, ": the input ", x.shape(), " and the weight ", weight.shape(), " must be ",
                     rank == 3 ? "[N, C, L] and [filters, C / groups, size]"
                               : "[N, C, H, W] and [filters, C / groups, height, width]",
                     x.rank() == rank - 1 ? ". Make one sample a batch with unsqueeze(x, 0)." : "");
  }
  if (weight.numel() == 0) throw ShapeError(op, ": the weight ", weight.shape(), " has no elements");
  if (groups < 1 || weight.size(0) % groups != 0) {
    throw ShapeError(op, ": ", weight.size(0), " filters cannot be shared among ", groups, " groups");
  }
  if (const int64_t expected = weight.size(1) * groups; x.size(1) != expected) {
    throw ShapeError(op, ": the input ", x.shape(), " has ", x.size(1), " channels, but the weight ",
                     weight.shape(), groups > 1 ? text(" in ", groups, " groups") : "", " expects ", expected,
                     ". ",
                     x.size(-1) == expected ? "The channels are axis 1; this input seems to have them last."
                                            : "Build the layer with as many inputs as axis 1 has.");
  }
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    throw ShapeError(op, ": the weight ", weight.shape(), " needs a bias of [", weight.size(0), "], not ",
                     bias.shape());
  }
}

// Tap t of output pixel p reads the input pixel q(p, t). For filter f, and the channels c of its group:
//   y[p, f] = bias[f] + sum_{t, c} x[q(p, t), c] w[f, t, c]
// So it is a linear layer whose input rows are the patches. Each product gives a term to the gradient of
// each of its factors:
//   dx[q(p, t), c] += dy[p, f] w[f, t, c]        dw[f, t, c] += dy[p, f] x[q(p, t), c]        dbias = sum_p
//   dy
Tensor convolve(const char* op, int rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const ConvOptions& options) {
  check_conv(op, rank, x, weight, bias, options.groups);
  const Patches patches = patches_in(op, x, weight.shape().from(2), options);
  const int64_t filters = weight.size(0);
  const auto reordered = [&] { return kernels::as_pixels(weight); };
  const bool in_order = kernels::channels_last(weight).is_contiguous();
  const Tensor w = kernels::reshape(in_order ? reordered() : prepared(weight, typeid(Patches), reordered),
                                    {filters, patches.taps(), -1});
  const Tensor pixels = kernels::as_pixels(x);
  Tensor y({x.size(0) * patches.outputs(), filters}, x.options());
  if (y.numel() > 0) dispatch::conv(patches, pixels, w, bias.defined() ? kernels::contiguous(bias) : bias, y);

  const auto backward = [patches, pixels, w, weight, bias, shape = x.shape(),
                         needs_dx = x.requires_grad()](const Tensor& dy) {
    const Tensor g = kernels::as_pixels(dy);
    Grads grads(3);
    if (needs_dx) {
      Tensor dx(pixels.shape(), dy.options());
      if (g.numel() > 0) dispatch::conv_input_gradient(patches, w, g, dx);
      grads[0] = kernels::as_images(dx, shape);
    }
    if (weight.requires_grad()) {
      Tensor dw(w.shape(), dy.options());
      g.numel() > 0 ? dispatch::conv_weight_gradient(patches, pixels, g, dw) : kernels::fill(dw, 0);
      grads[1] = kernels::as_images(dw, weight.shape());
    }
    if (bias.requires_grad()) grads[2] = kernels::sum_to(g, bias.shape());
    return grads;
  };
  return record(op, kernels::as_images(y, output_shape(x, patches, filters)), {x, weight, bias}, backward);
}

// A maximum is one of its inputs, which gets all of its gradient. An average shares it out evenly.
Tensor pool(const char* op, bool takes_max, const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  kernels::require_alike(op, {x});
  if (x.rank() != 4) throw ShapeError(op, ": the input must be [N, C, H, W], not ", x.shape());
  const Patches patches = patches_in(op, x, {size, size}, {stride, padding});
  if (padding > size / 2) {
    throw ShapeError(op, ": the padding is ", padding, ", and may be at most half of the size, ", size);
  }
  Tensor y({x.size(0) * patches.outputs(), x.size(1)}, x.options());
  Tensor winners = takes_max ? Tensor(y.shape(), y.options()) : Tensor();
  dispatch::pool(patches, kernels::as_pixels(x), winners, y);
  return record(op, kernels::as_images(y, output_shape(x, patches, x.size(1))), {x},
                [patches, winners, shape = x.shape()](const Tensor& dy) {
                  Tensor dx({shape[0] * patches.inputs(), shape[1]}, dy.options());
                  dispatch::pool_backward(patches, winners, kernels::as_pixels(dy), dx);
                  return Grads{kernels::as_images(dx, shape)};
                });
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve("conv1d", 3, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return convolve("conv2d", 4, x, weight, bias, options);
}

Tensor patch_conv(const Tensor& images, const Tensor& weight, const Tensor& bias) {
  check_conv("patch_conv", 4, images, weight, bias, /*groups=*/1);
  const int64_t p = weight.size(3);
  if (weight.size(2) != p || images.size(2) % p != 0 || images.size(3) % p != 0) {
    throw ShapeError("patch_conv: images ", images.shape(), " and weight ", weight.shape(),
                     " must be [n, C, H, W] and [F, C, P, P], where P divides H and W");
  }
  const Tensor y = conv2d(images, weight, bias, {.stride = p});
  return transpose(reshape(y, {y.size(0), y.size(1), y.size(2) * y.size(3)}), 1, 2);
}

Tensor max_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  return pool("max_pool2d", /*takes_max=*/true, x, size, stride, padding);
}

Tensor avg_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  return pool("avg_pool2d", /*takes_max=*/false, x, size, stride, padding);
}

}  // namespace fg
