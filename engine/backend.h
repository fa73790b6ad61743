// Everything a device must implement. Kernel `x` is in cpu/x.cpp (plain, then tuned) and in cuda/x.cu.
//
// Callers check the shapes and allocate the outputs, which come last. The tensors of one call have one type
// and device, and are contiguous unless a comment says otherwise. Any of them may be empty.
#pragma once

#include <functional>
#include <iomanip>

#include "engine/elementwise.h"
#include "engine/formulas.h"
#include "engine/philox.h"
#include "engine/tensor.h"

namespace fg {

// B samples, H heads, N queries, M keys, width D. q, k and v may have any strides.
struct AttentionInputs {
  Tensor q;     // [B, N, D]
  Tensor k, v;  // [B, M, D]
  int64_t heads;
  bool causal;    // query i sees the keys up to i
  fn::Drop drop;  // on the probabilities, as a random tensor [B, H N M] with this key
  RandomKey key;

  int64_t head_width() const { return q.size(2) / heads; }
  double scale() const { return 1 / std::sqrt(head_width()); }
};

// One parameter's part in an optimiser step. All its tensors have one shape.
template <class Step>
struct Update {
  Step step;
  Tensor gradient, weight;
  std::array<Tensor, Step::kSlots> slots;
};

class Backend {
 public:
  using In = const Tensor&;
  using Out = Tensor&;

  // runtime
  virtual std::string describe() const = 0;
  virtual void* allocate(int64_t bytes) const = 0;  // null when memory is short
  virtual void release(void* block) const = 0;
  virtual void upload(void* device, const void* host, int64_t bytes) const = 0;
  virtual void download(void* host, const void* device, int64_t bytes) const = 0;
  virtual void synchronize() const = 0;
  // Records the kernels that `work` starts, and returns a function that runs them. Empty if it cannot.
  virtual std::function<void()> capture(const std::function<void()>& work) const = 0;

  // collective: x becomes its sum over all ranks, beside later kernels. Leave it alone until finish_sums.
  virtual void start_sum(Out x) const = 0;
  virtual void finish_sums() const = 0;

  // map: out = f(a, b), all of one shape and any strides.
  virtual void map(const fn::Map& f, In a, In b, Out out) const = 0;
  // random: out = f(x, random word), both [samples, elements].
  virtual void random(const fn::Random& f, RandomKey key, In x, Out out) const = 0;
  // reduce: x [outer, n, inner] summed over n.
  virtual void sum(In x, Out out) const = 0;
  // gemm: c [B, M, N] = a [B, M, K] b [B, K, N] + bias [N]. a and b have any strides, bias may be undefined.
  // No size is 0.
  virtual void gemm(In a, In b, In bias, Out c) const = 0;

  // patch_conv: y [n, patches, F] from images [n, C, H, W] and weight [F, C, P, P]. No size is 0.
  virtual void patch_conv(In images, In weight, Out y) const = 0;
  // scan: y_t = x_t + factors[t - 1] y_{t-1} along axis 1 of x [B, T, n], or the same from the other end.
  virtual void scan(In x, In factors, bool reverse, Out y) const = 0;

  // indexing: out [n, w] = table [rows, w] at indices [n], and its reverse, which adds to the table.
  // gather throws bad_index, at once or from the next synchronize.
  virtual void gather(In table, In indices, Out out) const = 0;
  virtual void scatter_add(In values, In indices, Out table) const = 0;
  // indices [rows, k] of the best elements of x [rows, n], in the order of Ranked.
  virtual void top_k(In x, Out indices) const = 0;

  // normalize: each row of x [rows, n] over its length, which is kept in `lengths` [rows].
  virtual void normalize(Norm norm, In x, Out y, Out lengths) const = 0;
  virtual void normalize_backward(Norm norm, In y, In lengths, In dy, Out dx) const = 0;

  // softmax: of each row of x [rows, n].
  virtual void softmax(In x, Out y) const = 0;
  virtual void softmax_backward(In y, In dy, Out dx) const = 0;

  // layer_norm: of each row of x [rows, n].
  // `stats` [rows, 2] holds the mean and 1 / sqrt(variance + epsilon).
  virtual void layer_norm(In x, In weight, In bias, double epsilon, Out y, Out stats) const = 0;
  virtual void layer_norm_backward(In x, In weight, In stats, In dy, Out dx, Out dweight,
                                   Out dbias) const = 0;

  // attention: unless `saved` is null, it gets what this device's backward pass needs. M and D are not 0.
  virtual void attention(const AttentionInputs& in, Tensor* saved, Out y) const = 0;
  virtual void attention_backward(const AttentionInputs& in, In saved, In y, In dy, Out dq, Out dk,
                                  Out dv) const = 0;

  // losses: one per row of logits and targets [rows, n], with exponents [n].
  virtual void focal_loss(In logits, In targets, In exponents, Out loss) const = 0;
  virtual void focal_loss_backward(In logits, In targets, In exponents, In dloss, Out dlogits) const = 0;
  // Adds |dlogits| to totals [2, C]: to row 0 where the target is 1, to row 1 where it is 0. C <= n.
  virtual void focal_statistics(In dlogits, In targets, Out totals) const = 0;
  // ratios [C] = sigmoid(g scaled to [0, 1], minus a mean), where g = totals[0] / totals[1].
  // `capped` limits g to 1 and takes the mean of g; otherwise it is the mean of the scaled values.
  virtual void focal_ratios(In totals, bool capped, Out ratios) const = 0;
  // loss [rows] = weights [rows] * sum_j |x - targets|, both [rows, n].
  virtual void l1_loss(In x, In targets, In weights, Out loss) const = 0;
  virtual void l1_loss_backward(In x, In targets, In weights, In dloss, Out dx) const = 0;

  // optimizers: in place, for one or more parameters.
  virtual void adam(std::vector<Update<AdamStep>>& updates) const = 0;
  virtual void sgd(std::vector<Update<SgdStep>>& updates) const = 0;

 protected:
  ~Backend() = default;
};

// Each device defines these as `template <> void Cpu::map(...)`. One that is left out fails to link.
template <Device>
class BackendOf final : public Backend {
 public:
  std::string describe() const override;
  void* allocate(int64_t) const override;
  void release(void*) const override;
  void upload(void*, const void*, int64_t) const override;
  void download(void*, const void*, int64_t) const override;
  void synchronize() const override;
  std::function<void()> capture(const std::function<void()>&) const override;
  void start_sum(Out) const override;
  void finish_sums() const override;
  void map(const fn::Map&, In, In, Out) const override;
  void random(const fn::Random&, RandomKey, In, Out) const override;
  void sum(In, Out) const override;
  void gemm(In, In, In, Out) const override;
  void patch_conv(In, In, Out) const override;
  void scan(In, In, bool, Out) const override;
  void gather(In, In, Out) const override;
  void scatter_add(In, In, Out) const override;
  void top_k(In, Out) const override;
  void normalize(Norm, In, Out, Out) const override;
  void normalize_backward(Norm, In, In, In, Out) const override;
  void softmax(In, Out) const override;
  void softmax_backward(In, In, Out) const override;
  void layer_norm(In, In, In, double, Out, Out) const override;
  void layer_norm_backward(In, In, In, In, Out, Out, Out) const override;
  void attention(const AttentionInputs&, Tensor*, Out) const override;
  void attention_backward(const AttentionInputs&, In, In, In, Out, Out, Out) const override;
  void focal_loss(In, In, In, Out) const override;
  void focal_loss_backward(In, In, In, In, Out) const override;
  void focal_statistics(In, In, Out) const override;
  void focal_ratios(In, bool, Out) const override;
  void l1_loss(In, In, In, Out) const override;
  void l1_loss_backward(In, In, In, In, Out) const override;
  void adam(std::vector<Update<AdamStep>>&) const override;
  void sgd(std::vector<Update<SgdStep>>&) const override;
};

using Reference = BackendOf<Device::reference>;
using Cpu = BackendOf<Device::cpu>;

extern const bool kBuiltWithCuda;

const Backend& backend(Device device);
inline const Backend& backend(const Tensor& x) { return backend(x.device()); }

inline Error bad_index(double index, int64_t rows) {
  return Error("gather: the index ", std::setprecision(10), index, " is not a row of a table of ", rows,
               ". Indices are whole numbers from 0 to ", rows - 1,
               ". For padding, take any row and multiply by a mask.");
}

inline Precision precision_of(const Tensor& x) {
  return x.dtype() == DType::float32 ? precision() : Precision::fp32;
}

// Calls `body`, a lambda [&]<class T>() {...}, with the C++ type of x's elements.
template <class Body>
void with_element_type(const Tensor& x, const Body& body) {
  if (x.dtype() == DType::float32) return body.template operator()<float>();
  body.template operator()<double>();
}

}  // namespace fg
