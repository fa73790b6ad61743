// One launch updates every parameter, in one pass over memory. The formulas are in engine/formulas.h.
#include "engine/cuda/rounded.cuh"
#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg::FG_GPU {
namespace {

constexpr int64_t kBlockElements = int64_t{8} * kBlock;

// A row of the table that tells each block which parameter it works on.
template <class Step, class T>
struct TableRow {
  UpdateView<Step, T> view;
  int64_t first_block;
  uint16_t* rounded = nullptr;  // the weight's bfloat16 copy, if a product has asked for one
};

// Each block also leaves the sum of the squares of the gradients that it has read.
template <class Step, class T>
__global__ void update_kernel(int64_t rows, const TableRow<Step, T>* __restrict__ table,
                              T* __restrict__ squares) {
  int64_t low = 0;  // bisects for the last row that starts at or before this block
  for (int64_t high = rows; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    if (table[middle].first_block <= blockIdx.x) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const TableRow<Step, T> row = table[low];
  const int64_t first = (blockIdx.x - row.first_block) * kBlockElements;
  T total = 0;
  for (int64_t i = first + threadIdx.x; i < first + kBlockElements && i < row.view.count; i += kBlock) {
    const T gradient = row.view.gradient[i];
    total += gradient * gradient;
    row.view.apply(i);
    if (row.rounded != nullptr) {
      row.rounded[i] = static_cast<uint16_t>(bfloat16_bits(float(row.view.weight[i])));
    }
  }

  // Half of the threads add the other half's sums to their own, until one is left.
  __shared__ T partial[kBlock];
  partial[threadIdx.x] = total;
  for (unsigned half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) squares[blockIdx.x] = partial[0];
}

template <class Step>
void update_all(std::vector<Update<Step>>& updates, Tensor& squares) {
  with_element_type(updates[0].weight, [&]<class T>() {
    std::vector<TableRow<Step, T>> table_rows;
    int64_t blocks = 0;
    for (Update<Step>& update : updates) {
      table_rows.push_back(
          {{update.step, update.weight.numel(), read<T>(update.gradient), write<T>(update.weight), {}},
           blocks});
      for (int i = 0; i < Step::kSlots; ++i) table_rows.back().view.slots[i] = write<T>(update.slots[i]);
      if (update.weight.storage()->rounded().copy.defined()) {
        table_rows.back().rounded = write_rounded(update.weight);
      }
      blocks += ceil_div(update.weight.numel(), kBlockElements);
    }
    if (blocks == 0) return;
    const int64_t rows = std::ssize(table_rows), bytes = rows * sizeof(table_rows[0]);
    Tensor table({bytes / 4}, {DType::float32, Device::FG_GPU});
    backend(table).upload(table.mutable_address(), table_rows.data(), bytes);
    squares = Tensor({blocks}, updates[0].weight.options());
    update_kernel<Step, T><<<grid_of(blocks), kBlock, 0, current_stream()>>>(
        rows, static_cast<const TableRow<Step, T>*>(table.address()), write<T>(squares));
    check_launch("update_kernel");
  });
}

}  // namespace

void adam_gpu(std::vector<Update<AdamStep>>& updates, Tensor& squares) { update_all(updates, squares); }

void sgd_gpu(std::vector<Update<SgdStep>>& updates, Tensor& squares) { update_all(updates, squares); }

}  // namespace fg::FG_GPU
