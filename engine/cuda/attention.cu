// Attention in the manner of FlashAttention (Dao et al., 2022): scores exist only a tile at a time, and the
// backward pass computes them again. A block takes one band of queries, or of keys, of one head of one
// sample. The maths is derived beside attention in autograd/fused_ops.cpp.
// These are the plain kernels, for any shape and type. attention_small.cu and attention_tensor_cores.cu have
// faster ones.
#include "engine/cuda/attention.cuh"
#include "engine/cuda/tile.cuh"

namespace fg::FG_GPU {
namespace {

// A block's share of the work, and its shared memory.
template <class T, int R>
struct Band {
  using Scores = Tile<T, R>;
  static constexpr int kSide = Scores::kSide, kSharedTile = kSide * (kSide + 1);

  __device__ Band(const Heads<T>& in, int64_t rows)
      : head(blockIdx.x / ceil_div(rows, kSide)),
        first(blockIdx.x % ceil_div(rows, kSide) * kSide),
        heads(in.count) {
    __shared__ __align__(16) T operands[Scores::kRoom];
    __shared__ T scores[kSharedTile];
    room = operands;
    shared_tile = scores;
  }

  // A band of this head's part of x.
  template <class Pointer>
  __device__ Matrix<Pointer> of(const Matrices<Pointer>& x, int64_t first_row) const {
    return Scores::band(x.head(head, heads), first_row);
  }

  // Moves a tile from registers to shared memory, where it can be an operand.
  __device__ ReadMatrix<T> to_shared(const Scores& tile, int64_t rows, int64_t cols) const {
    tile.each(rows, cols,
              [&](int i, int j) { shared_tile[tile.row(i) * (kSide + 1) + tile.col(j)] = tile.value[i][j]; });
    __syncthreads();
    return {shared_tile, rows, cols, kSide + 1, 1};
  }

  // out = a b + rescale(i) out. A head may be wider than a tile, so the sum is kept in `out`. Each element
  // of it is read only by the thread that wrote it.
  template <class Rescale>
  __device__ void add(const ReadMatrix<T>& a, const ReadMatrix<T>& b, bool is_first, Rescale rescale,
                      const WriteMatrix<T>& out) const {
    for (int64_t left = 0; left < out.cols; left += kSide) {
      Scores part;
      part.add_product(a, Scores::band(b.transposed(), left), room);
      part.each(out.rows, out.cols - left, [&](int i, int j) {
        const int64_t row = part.row(i), col = left + part.col(j);
        out(row, col) = part.value[i][j] + (is_first ? T(0) : rescale(i) * out(row, col));
      });
    }
  }

  int64_t head, first, heads;
  T *room, *shared_tile;
};

// Softmax online: y is always the answer for the keys so far, and is scaled down as more keys take a share.
template <class T, int R>
__global__ void __launch_bounds__(kBlock)
    attention_kernel(Heads<T> in, RowScale<T>* __restrict__ saved, WriteMatrices<T> y) {
  const Band<T, R> band(in, in.queries);
  const auto q = band.of(in.q, band.first);
  T largest[R], total[R] = {}, rescale[R];
  for (T& start : largest) start = -INFINITY;

  for (int64_t first_key = 0; first_key < in.keys; first_key += band.kSide) {
    const auto k = band.of(in.k, first_key);
    Tile<T, R> p;
    p.add_product(q, k, band.room);
    for (int i = 0; i < R; ++i) {
      T* row = p.value[i];
      T new_largest = largest[i];
      for (int j = 0; j < R; ++j) {
        row[j] = in.score(band.head, band.first + p.row(i), first_key + p.col(j), row[j]);
        new_largest = std::fmax(new_largest, row[j]);
      }
      new_largest = warp_max(new_largest, kTileThreads);
      const T shift = finite_shift(new_largest);
      T added = 0;
      for (int j = 0; j < R; ++j) {
        row[j] = std::exp(row[j] - shift);
        added += row[j];
      }
      const T earlier = total[i] * std::exp(largest[i] - shift);
      largest[i] = new_largest;
      total[i] = earlier + warp_sum(added, kTileThreads);
      rescale[i] = earlier * inverse(total[i]);
    }
    p.each(q.rows, k.rows, [&](int i, int j) {
      p.value[i][j] *= in.keep(band.head, band.first + p.row(i), first_key + p.col(j)) * inverse(total[i]);
    });
    band.add(
        band.to_shared(p, q.rows, k.rows), band.of(in.v, first_key), first_key == 0,
        [&](int i) { return rescale[i]; }, band.of(y, band.first));
  }
  Tile<T, R>::each(q.rows, 1, [&](int i, int) {
    saved[band.head * in.queries + band.first + Tile<T, R>::row(i)] =
        RowScale<T>{finite_shift(largest[i]), inverse(total[i])};
  });
}

// Softmax's backward pass needs sum_j dP_j P_j for each query, which equals <dy, y>.
template <class T>
__global__ void attention_mean_kernel(int64_t rows, int64_t heads, ReadMatrices<T> y, ReadMatrices<T> dy,
                                      T* __restrict__ means) {
  const int64_t row = warp_row(), query = row % y.first.rows;
  if (row >= rows) return;
  const auto a = y.head(row / y.first.rows, heads), b = dy.head(row / y.first.rows, heads);
  const T mean = row_sum<T>(a.cols, [&](int64_t c) { return a(query, c) * b(query, c); });
  if (lane() == 0) means[row] = mean;
}

// One tile of P * keep, and of dS.
template <class T, int R>
struct ScoreGradients {
  __device__ ScoreGradients(const Heads<T>& in, const BackwardInputs<T>& up, const Band<T, R>& band,
                            int64_t first_query, int64_t first_key)
      : q(band.of(in.q, first_query)), k(band.of(in.k, first_key)), dy(band.of(up.dy, first_query)) {
    dropped.add_product(q, k, band.room);
    ds.add_product(dy, band.of(in.v, first_key), band.room);
    ds.each(q.rows, k.rows, [&](int i, int j) {
      const int64_t query = first_query + ds.row(i), key = first_key + ds.col(j),
                    at = band.head * in.queries + query;
      const RowScale<T> row = up.saved[at];
      const T score = in.score(band.head, query, key, dropped.value[i][j]);
      const T p = std::exp(score - row.largest) * row.inverse_total;
      const T keep = in.keep(band.head, query, key);
      dropped.value[i][j] = p * keep;
      ds.value[i][j] = in.scale * p * (ds.value[i][j] * keep - up.means[at]);
    });
  }

  ReadMatrix<T> q, k, dy;
  Tile<T, R> dropped, ds;
};

template <class T, int R>
__global__ void __launch_bounds__(kBlock)
    attention_query_gradient_kernel(Heads<T> in, BackwardInputs<T> up, T* __restrict__ dscores,
                                    WriteMatrices<T> dq) {
  const Band<T, R> band(in, in.queries);
  for (int64_t key = 0; key < in.keys; key += band.kSide) {
    const ScoreGradients<T, R> g(in, up, band, band.first, key);
    if (dscores) {
      g.ds.each(g.q.rows, g.k.rows, [&](int i, int j) {
        const int64_t row = band.head * in.queries + band.first + g.ds.row(i);
        dscores[row * in.keys + key + g.ds.col(j)] = g.ds.value[i][j];
      });
    }
    band.add(
        band.to_shared(g.ds, g.q.rows, g.k.rows), g.k, key == 0, [](int) { return T(1); },
        band.of(dq, band.first));
  }
}

// dK and dV sum over all queries. A kernel of their own, with blocks by key, does that without atomics.
template <class T, int R>
__global__ void __launch_bounds__(kBlock)
    attention_key_gradient_kernel(Heads<T> in, BackwardInputs<T> up, WriteMatrices<T> dk,
                                  WriteMatrices<T> dv) {
  const Band<T, R> band(in, in.keys);
  const auto whole = [](int) { return T(1); };
  for (int64_t query = 0; query < in.queries; query += band.kSide) {
    const ScoreGradients<T, R> g(in, up, band, query, band.first);
    band.add(band.to_shared(g.ds, g.q.rows, g.k.rows).transposed(), g.q, query == 0, whole,
             band.of(dk, band.first));
    band.add(band.to_shared(g.dropped, g.q.rows, g.k.rows).transposed(), g.dy, query == 0, whole,
             band.of(dv, band.first));
  }
}

// Calls body<T, R>(). Large tiles are for many queries, and in float64 would not fit in shared memory.
template <class Body>
void with_tile(const Tensor& q, const Body& body) {
  if (q.dtype() == DType::float64) return body.template operator()<double, 1>();
  if (q.size(1) <= 2 * kTileThreads) return body.template operator()<float, 1>();
  body.template operator()<float, 4>();
}

}  // namespace

void attention_gpu(const AttentionInputs& in, Tensor* saved, Tensor& y) {
  if (has_small_heads(in)) return small_attention(in, saved, y);
  Tensor scales({y.size(0) * in.heads, y.size(1), 2}, y.options());
  if (saved != nullptr) *saved = scales;
  if (attention_on_tensor_cores(in, scales, y)) return;
  with_tile(y, [&]<class T, int R>() {
    attention_kernel<T, R>
        <<<grid_of(scales.size(0) * ceil_div(y.size(1), Band<T, R>::kSide)), kBlock, 0, current_stream()>>>(
            Heads<T>(in), reinterpret_cast<RowScale<T>*>(write<T>(scales)), Matrices(write<T>(y), y));
    check_launch("attention_kernel");
  });
}

void attention_backward_gpu(const AttentionInputs& in, const Tensor& saved, const Tensor& y, const Tensor& dy,
                            Tensor& dscores, Tensor& dq, Tensor& dk, Tensor& dv) {
  if (has_small_heads(in)) return small_attention_backward(in, saved, dy, {dscores, dq, dk, dv});
  Tensor means(saved.shape().first(2), y.options());
  with_tile(y, [&]<class T, int R>() {
    const BackwardInputs<T> up{
        reinterpret_cast<const RowScale<T>*>(read<T>(saved)), write<T>(means), {read<T>(dy), dy}};
    const Gradients<T> out(dscores, dq, dk, dv);
    if constexpr (std::is_same_v<T, float>) {
      if (attention_backward_on_tensor_cores(in, up, y, out)) return;
    }
    const auto blocks = [&](const Tensor& x) {
      return means.size(0) * ceil_div(x.size(1), Band<T, R>::kSide);
    };
    attention_mean_kernel<T><<<grid_for_rows(means.numel()), kBlock, 0, current_stream()>>>(
        means.numel(), in.heads, Matrices(read<T>(y), y), up.dy, up.means);
    check_launch("attention_mean_kernel");
    attention_query_gradient_kernel<T, R>
        <<<grid_of(blocks(dq)), kBlock, 0, current_stream()>>>(Heads<T>(in), up, out.dscores, out.dq);
    check_launch("attention_query_gradient_kernel");
    attention_key_gradient_kernel<T, R>
        <<<grid_of(blocks(dk)), kBlock, 0, current_stream()>>>(Heads<T>(in), up, out.dk, out.dv);
    check_launch("attention_key_gradient_kernel");
  });
}

}  // namespace fg::FG_GPU
