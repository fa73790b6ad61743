// attention.cu's three kernels again, with their products on tensor cores. A block of 4 warps takes 64
// queries against 32 keys at a time, and each warp has 16 of the queries. Heads are padded with zeros to
// `Width`, so that a warp can keep its rows of the result in registers to the end. Softmax stays in float32.
#include "engine/cuda/attention.cuh"
#include "engine/cuda/tensor_cores.cuh"

namespace fg::FG_GPU {
namespace {

constexpr int kWarps = 4, kThreads = kWarps * kWarp, kQueries = kWarps * kFragment, kKeys = 32;

template <class Format, int Width>
struct ForwardRoom {
  Panel<Format, kQueries, Width> q;
  Panel<Format, kKeys, Width> k, v;
  Panel<Fp32, kFragment, kKeys> products[kWarps];  // Q K^T
  Panel<Format, kQueries, kKeys> dropped;          // P * keep
};

template <class Format, int Width>
struct BackwardRoom : ForwardRoom<Format, Width> {
  Panel<Format, kQueries, Width> dy;
  Panel<Fp32, kFragment, kKeys> dp[kWarps];  // dY V^T
  Panel<Format, kQueries, kKeys> ds;
};

#ifdef FG_TENSOR_CORES

template <class Room>
__device__ Room& shared_room() {
  extern __shared__ __align__(32) char room_bytes[];  // NOLINT(clang-diagnostic-undefined-internal)
  return *reinterpret_cast<Room*>(room_bytes);
}

// Between products, two lanes share a query. They take its keys in turn, four at a time.
__device__ int row_in_warp() { return lane() / 2; }
__device__ int row_in_block() { return static_cast<int>(threadIdx.x) / 2; }
__device__ int first_own_col() { return lane() % 2 * 4; }

// Fills two panels, once the block is done with what they held.
template <class Format, int Rows, int Width>
__device__ void stage(Panel<Format, Rows, Width>& a_panel, const ReadMatrix<float>& a,
                      Panel<Format, Rows, Width>& b_panel, const ReadMatrix<float>& b) {
  const Share<Rows, Width, kThreads> of_a(a), of_b(b);
  __syncthreads();
  of_a.store(a_panel);
  of_b.store(b_panel);
  __syncthreads();
}

// patch = this warp's rows of a b^T
template <class Format, int Width>
__device__ void multiply_rows(const Panel<Format, kQueries, Width>& a, const Panel<Format, kKeys, Width>& b,
                              Panel<Fp32, kFragment, kKeys>& patch) {
  WarpTile<Format, kFragment, kKeys> tile;
  tile.template add_product<Width>(view(a).from(warp() * kFragment, 0), view<true>(b));
  tile.store(patch);
}

// A block's band of `Rows` rows of one head.
template <int Rows>
struct HeadBand {
  __device__ HeadBand(const Heads<float>& in, int64_t rows)
      : head(blockIdx.x / ceil_div(rows, Rows)),
        first(blockIdx.x % ceil_div(rows, Rows) * Rows),
        heads(in.count) {}

  template <class Pointer>
  __device__ Matrix<Pointer> of(const Matrices<Pointer>& x, int64_t first_row) const {
    return from(x.head(head, heads), first_row, 0);
  }

  int64_t head, first, heads;
};

// The keys that a band of queries can see.
__device__ int64_t keys_in_sight(const Heads<float>& in, int64_t first_query) {
  return in.causal && first_query + kQueries < in.keys ? first_query + kQueries : in.keys;
}

// Turns this warp's rows of Q K^T and dY V^T into those of P * keep, and of dS.
template <class Format, int Width>
__device__ void score_gradients(const ScoreRow<float>& row, RowScale<float> saved, float mean,
                                int64_t first_key, BackwardRoom<Format, Width>& room, float* dscores) {
  multiply_rows(room.q, room.k, room.products[warp()]);
  multiply_rows(room.dy, room.v, room.dp[warp()]);
  for (int col = first_own_col(); col < kKeys; col += 8) {
    const int64_t key = first_key + col;
    const Quad<float> products = quad_at(room.products[warp()].at(row_in_warp(), col));
    const Quad<float> dp = quad_at(room.dp[warp()].at(row_in_warp(), col)), keep = row.keep_quad(key);
    Quad<float> dropped, ds;
    for (int j = 0; j < 4; ++j) {
      const float p = __expf(row.score(key + j, products.value[j]) - saved.largest) * saved.inverse_total;
      dropped.value[j] = p * keep.value[j];
      ds.value[j] = row.in.scale * p * (dp.value[j] * keep.value[j] - mean);
      if (dscores != nullptr && key + j < row.in.keys) dscores[key + j] = ds.value[j];
    }
    room.dropped.set(row_in_block(), col, dropped);
    room.ds.set(row_in_block(), col, ds);
  }
}

#endif

template <class Format, int Width>
__global__ void __launch_bounds__(kThreads)
    attention_tensor_core_kernel(Heads<float> in, RowScale<float>* __restrict__ saved,
                                 WriteMatrices<float> y) {
#ifdef FG_TENSOR_CORES
  auto& room = shared_room<ForwardRoom<Format, Width>>();
  auto& patch = room.products[warp()];
  const HeadBand<kQueries> band(in, in.queries);
  const ScoreRow<float> row(in, band.head, band.first + row_in_block());
  Share<kQueries, Width, kThreads>(band.of(in.q, band.first)).store(room.q);

  WarpTile<Format, kFragment, Width> sums;  // of exp(score - largest) keep V, over the keys so far
  float largest = -INFINITY, total = 0;
  for (int64_t first_key = 0; first_key < keys_in_sight(in, band.first); first_key += kKeys) {
    stage(room.k, band.of(in.k, first_key), room.v, band.of(in.v, first_key));
    multiply_rows(room.q, room.k, patch);

    Quad<float> scores[kKeys / 8];
    float new_largest = largest;
#pragma unroll
    for (int i = 0; i < kKeys / 8; ++i) {
      const int col = first_own_col() + 8 * i;
      scores[i] = quad_at(patch.at(row_in_warp(), col));
      for (int j = 0; j < 4; ++j) {
        scores[i].value[j] = row.score(first_key + col + j, scores[i].value[j]);
        new_largest = std::fmax(new_largest, scores[i].value[j]);
      }
    }
    new_largest = warp_max(new_largest, 2);
    const float shift = finite_shift(new_largest), rescale = __expf(largest - shift);
    largest = new_largest;
    total *= rescale;

#pragma unroll
    for (int i = 0; i < kKeys / 8; ++i) {
      const int col = first_own_col() + 8 * i;
      Quad<float> dropped = row.keep_quad(first_key + col);
      for (int j = 0; j < 4; ++j) {
        const float weight = __expf(scores[i].value[j] - shift);
        total += weight;
        dropped.value[j] *= weight;
      }
      room.dropped.set(row_in_block(), col, dropped);
      // A lane cannot tell the rows of its sums apart, so their factors come as a matrix.
      if (col < kFragment) patch.set(row_in_warp(), col, {{rescale, rescale, rescale, rescale}});
    }
    __syncwarp();
    sums.scale(patch);
    sums.template add_product<kKeys>(view(room.dropped).from(warp() * kFragment, 0), view(room.v));
  }

  const float inverse_total = inverse(warp_sum(total, 2));
  sums.write(band.of(y, band.first + warp() * kFragment), patch,
             [&](float sum, int) { return sum * inverse_total; });
  if (row.exists && lane() % 2 == 0) saved[row.index] = RowScale<float>{finite_shift(largest), inverse_total};
#endif
}

// It also leaves each query's <dy, y> in `means`, for the next kernel.
template <class Format, int Width>
__global__ void __launch_bounds__(kThreads)
    attention_tensor_core_query_kernel(Heads<float> in, BackwardInputs<float> up, ReadMatrices<float> ys,
                                       Gradients<float> out) {
#ifdef FG_TENSOR_CORES
  auto& room = shared_room<BackwardRoom<Format, Width>>();
  const HeadBand<kQueries> band(in, in.queries);
  const ScoreRow<float> row(in, band.head, band.first + row_in_block());
  stage(room.q, band.of(in.q, band.first), room.dy, band.of(up.dy, band.first));

  // The mean is taken off dY V^T, so it must be made of the same rounded dY.
  const auto y = band.of(ys, band.first);
  float mean = 0;
#pragma unroll 16
  for (int col = lane() % 2; col < (row.exists ? y.cols : 0); col += 2) {
    mean += static_cast<float>(*room.dy.at(row_in_block(), col)) * y(row_in_block(), col);
  }
  mean = warp_sum(mean, 2);
  if (row.exists && lane() % 2 == 0) up.means[row.index] = mean;

  const RowScale<float> saved = row.exists ? up.saved[row.index] : RowScale<float>{};
  float* dscores = out.dscores != nullptr && row.exists ? out.dscores + row.index * in.keys : nullptr;
  const int64_t keys = out.dscores != nullptr ? in.keys : keys_in_sight(in, band.first);
  WarpTile<Format, kFragment, Width> dq;
  for (int64_t first_key = 0; first_key < keys; first_key += kKeys) {
    stage(room.k, band.of(in.k, first_key), room.v, band.of(in.v, first_key));
    score_gradients(row, saved, mean, first_key, room, dscores);
    __syncwarp();
    dq.template add_product<kKeys>(view(room.ds).from(warp() * kFragment, 0), view(room.k));
  }
  dq.write(band.of(out.dq, band.first + warp() * kFragment), room.dp[warp()],
           [](float sum, int) { return sum; });
#endif
}

// A block has 32 keys. Two of its warps sum dK = dS^T Q, and the other two dV = (P * keep)^T dY.
template <class Format, int Width>
__global__ void __launch_bounds__(kThreads)
    attention_tensor_core_key_kernel(Heads<float> in, BackwardInputs<float> up, Gradients<float> out) {
#ifdef FG_TENSOR_CORES
  auto& room = shared_room<BackwardRoom<Format, Width>>();
  const HeadBand<kKeys> band(in, in.keys);
  const bool sums_dk = warp() < 2;
  const int own_keys = warp() % 2 * kFragment;
  stage(room.k, band.of(in.k, band.first), room.v, band.of(in.v, band.first));

  WarpTile<Format, kFragment, Width> sums;
  for (int64_t first_query = in.causal ? band.first : 0; first_query < in.queries; first_query += kQueries) {
    const ScoreRow<float> row(in, band.head, first_query + row_in_block());
    const RowScale<float> saved = row.exists ? up.saved[row.index] : RowScale<float>{};
    const float mean = row.exists ? up.means[row.index] : 0;
    stage(room.q, band.of(in.q, first_query), room.dy, band.of(up.dy, first_query));
    score_gradients(row, saved, mean, band.first, room, nullptr);
    __syncthreads();
    sums.template add_product<kQueries>(view<true>(sums_dk ? room.ds : room.dropped).from(own_keys, 0),
                                        view(sums_dk ? room.q : room.dy));
  }
  const auto result =
      sums_dk ? band.of(out.dk, band.first + own_keys) : band.of(out.dv, band.first + own_keys);
  sums.write(result, room.dp[warp()], [](float sum, int) { return sum; });
#endif
}

// Calls body<Format, Width>() if there is a kernel for these inputs. Wider heads would need more than the 99
// KiB of shared memory that most GPUs give a block.
template <class Body>
bool with_format(const AttentionInputs& in, const Body& body) {
  const Precision chosen = precision_of(in.q);
  if (chosen == Precision::fp32 || in.head_width() > (chosen == Precision::bf16 ? 128 : 64)) return false;
  if (!has_tensor_cores(attention_tensor_core_kernel<Bf16, 64>)) return false;
  if (chosen == Precision::tf32) {
    body.template operator()<Tf32, 64>();
  } else if (in.head_width() <= 64) {
    body.template operator()<Bf16, 64>();
  } else {
    body.template operator()<Bf16, 128>();
  }
  return true;
}

// More than 48 KiB of shared memory must be asked for.
template <class Room, class Function, class... Arguments>
void launch_with_room(Function* kernel, int64_t blocks, const Arguments&... arguments) {
  static_assert(sizeof(Room) <= 99 << 10);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Room)),
        "cudaFuncSetAttribute");
  kernel<<<grid_of(blocks), kThreads, sizeof(Room), current_stream()>>>(arguments...);
  check_launch("attention on tensor cores");
}

}  // namespace

bool attention_on_tensor_cores(const AttentionInputs& in, Tensor& scales, Tensor& y) {
  return with_format(in, [&]<class Format, int Width>() {
    launch_with_room<ForwardRoom<Format, Width>>(
        attention_tensor_core_kernel<Format, Width>, scales.size(0) * ceil_div(y.size(1), kQueries),
        Heads<float>(in), reinterpret_cast<RowScale<float>*>(write<float>(scales)),
        Matrices(write<float>(y), y));
  });
}

bool attention_backward_on_tensor_cores(const AttentionInputs& in, const BackwardInputs<float>& up,
                                        const Tensor& y, const Gradients<float>& out) {
  const int64_t heads = y.size(0) * in.heads;
  return with_format(in, [&]<class Format, int Width>() {
    using Room = BackwardRoom<Format, Width>;
    launch_with_room<Room>(attention_tensor_core_query_kernel<Format, Width>,
                           heads * ceil_div(y.size(1), kQueries), Heads<float>(in), up,
                           Matrices(read<float>(y), y), out);
    launch_with_room<Room>(attention_tensor_core_key_kernel<Format, Width>,
                           heads * ceil_div(in.k.size(1), kKeys), Heads<float>(in), up, out);
  });
}

}  // namespace fg::FG_GPU
