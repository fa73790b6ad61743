// A stand-in for cuBLASLt's product, written from its header.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/emu/include/cublasLt.h"
#include "engine/emu/matrices.h"

// The members of these three are in the order of their attributes.
struct cublasLtMatrixLayoutOpaque_t {
  cudaDataType type;
  cublasLtOrder_t order;
  int64_t rows, cols, ld;
  int32_t batch = 1;
  int64_t stride = 0;
};

struct cublasLtMatmulDescOpaque_t {
  cublasComputeType_t arithmetic;
  cudaDataType scale_type;
  cublasLtPointerMode_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
  int64_t bias_stride = 0;
  void* aux = nullptr;
  int64_t aux_ld = 0, aux_stride = 0;
  int32_t bias_type = -1;  // that of D
};

// An algorithm is a copy of this.
struct cublasLtMatmulPreferenceOpaque_t {
  uint64_t workspace_bytes = 0;
  uint32_t alignments[4] = {256, 256, 256, 256};  // of A, B, C and D
};

namespace __emu {
namespace {

using Layout = cublasLtMatrixLayoutOpaque_t;
using Product = cublasLtMatmulDescOpaque_t;

// The bits of an epilogue that have no name of their own.
constexpr unsigned kSumsOfResult = 16, kGeluSlope = 64, kAux = 128;

// Sets the member at `position` among `members`.
template <class... Members>
cublasStatus_t set_member(int position, const void* value, size_t bytes, Members&... members) {
  const std::pair<void*, size_t> places[] = {{&members, sizeof members}...};
  if (value == nullptr || position < 0 || position >= std::ssize(places) ||
      places[position].second != bytes) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  std::memcpy(places[position].first, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

// A row-major matrix is a column-major one, transposed.
Matrices matrices_of(const void* data, const Layout& x, cublasOperation_t op = CUBLAS_OP_N) {
  const bool flipped = (op != CUBLAS_OP_N) != (x.order == CUBLASLT_ORDER_ROW);
  return {data, x.type, static_cast<int>(x.ld), x.stride, flipped ? CUBLAS_OP_T : CUBLAS_OP_N};
}

int64_t depth_of(const Product& product, const Layout& a) {
  return product.op_a == CUBLAS_OP_N ? a.cols : a.rows;
}

cublasStatus_t check_product(const Product& product, const Layout& a, const Layout& b, const Layout& c,
                             const Layout& d) {
  const auto has_shape = [&](const Layout& x, cublasOperation_t op, int64_t rows, int64_t cols) {
    if (op != CUBLAS_OP_N) std::swap(rows, cols);
    return x.rows == rows && x.cols == cols && x.ld >= (x.order == CUBLASLT_ORDER_COL ? rows : cols) &&
           x.batch == d.batch;
  };
  const int64_t m = d.rows, n = d.cols, k = depth_of(product, a);
  if (!has_shape(a, product.op_a, m, k) || !has_shape(b, product.op_b, k, n) ||
      !has_shape(c, CUBLAS_OP_N, m, n) || !has_shape(d, CUBLAS_OP_N, m, n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if ((product.epilogue & kAux) != 0 && (product.aux_ld < m || product.aux_ld % 8 != 0)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const cudaDataType sums = type_of_sums(product.arithmetic);
  const bool supported = product.scale_type == sums && types_fit(sums, a.type, b.type, d.type) &&
                         c.type == d.type &&
                         (product.epilogue == CUBLASLT_EPILOGUE_DEFAULT || d.order == CUBLASLT_ORDER_COL);
  return supported ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

// cuBLASLt's GELU is the tanh form.
double gelu_at(double x, bool slope) {
  constexpr double kLinear = 0.7978845608028654, kCubic = 0.044715 * kLinear;
  const double t = std::tanh(x * (kLinear + kCubic * x * x));
  return slope ? (1 + t + x * (1 - t * t) * (kLinear + 3 * kCubic * x * x)) / 2 : x * (1 + t) / 2;
}

template <class T>
std::vector<T> sums_of_rows(const std::vector<T>& matrix, int64_t rows) {
  std::vector<T> sums(rows);
  for (size_t i = 0; i < matrix.size(); ++i) sums[i % rows] += matrix[i];
  return sums;
}

// Turns the product `d`, m by n, into the result, and writes what else the epilogue gives.
template <class T>
void run_epilogue(const Product& product, const Matrices& a, Matrices b, cudaDataType type, int64_t m,
                  int64_t n, int64_t k, int index, std::vector<T>& d) {
  const auto has = [&](unsigned bit) { return (product.epilogue & bit) != 0; };
  const cudaDataType bias_type = product.bias_type < 0 ? type : static_cast<cudaDataType>(product.bias_type);
  const Matrices bias{product.bias, bias_type, 0, product.bias_stride};
  const Matrices aux{product.aux, type, static_cast<int>(product.aux_ld), product.aux_stride};

  if (has(CUBLASLT_EPILOGUE_BIAS)) {
    const std::vector<T> column = unpack<T>(bias, index, m, 1);
    for (int64_t i = 0; i < m * n; ++i) d[i] += column[i % m];
  }
  if (has(kGeluSlope)) {
    const std::vector<T> x = unpack<T>(aux, index, m, n);
    for (int64_t i = 0; i < m * n; ++i) d[i] *= gelu_at(x[i], /*slope=*/true);
  } else if (has(kAux)) {
    pack(d, m, n, aux, index);
  }
  for (T& x : d) {
    if (has(CUBLASLT_EPILOGUE_RELU)) x = std::max(x, T(0));
    if (has(CUBLASLT_EPILOGUE_GELU)) x = gelu_at(x, /*slope=*/false);
  }
  if (has(kSumsOfResult)) pack(sums_of_rows(d, m), m, 1, bias, index);
  if (has(CUBLASLT_EPILOGUE_BGRADA)) pack(sums_of_rows(unpack<T>(a, index, m, k), m), m, 1, bias, index);
  b.op = b.op == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (has(CUBLASLT_EPILOGUE_BGRADB)) pack(sums_of_rows(unpack<T>(b, index, n, k), n), n, 1, bias, index);
}

template <class Descriptor>
cublasStatus_t destroy(Descriptor* descriptor) {
  delete descriptor;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace __emu

inline namespace __emu_api {

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  *layout =
      new __emu::Layout{type, CUBLASLT_ORDER_COL, static_cast<int64_t>(rows), static_cast<int64_t>(cols), ld};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t arithmetic,
                                        cudaDataType scale_type) {
  *product = new __emu::Product{arithmetic, scale_type};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  *preference = new cublasLtMatmulPreferenceOpaque_t;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t x,
                                                cublasLtMatrixLayoutAttribute_t name, const void* value,
                                                size_t bytes) {
  return __emu::set_member(name, value, bytes, x->type, x->order, x->rows, x->cols, x->ld, x->batch,
                           x->stride);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t p, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  constexpr int kNames[] = {0, 1, 2, 3, 4, 7, 8, 10, 11, 12, 13, 26};  // the enum's values, which have gaps
  return __emu::set_member(static_cast<int>(std::ranges::find(kNames, name) - kNames), value, bytes,
                           p->arithmetic, p->scale_type, p->pointer_mode, p->op_a, p->op_b, p->epilogue,
                           p->bias, p->bias_stride, p->aux, p->aux_ld, p->aux_stride, p->bias_type);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t p,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return __emu::set_member(0, value, bytes, p->workspace_bytes);
  }
  auto& [a, b, c, d] = p->alignments;
  return __emu::set_member(name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, value, bytes, a, b, c, d);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return __emu::destroy(layout); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return __emu::destroy(product); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return __emu::destroy(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (wanted < 1) return CUBLAS_STATUS_INVALID_VALUE;
  const cublasStatus_t status = __emu::check_product(*product, *a, *b, *c, *d);
  *found = status == CUBLAS_STATUS_SUCCESS ? 1 : 0;
  results[0] = {{}, preference->workspace_bytes, status, 1, {}};
  std::memcpy(results[0].algo.data, preference, sizeof *preference);
  return status;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* alpha,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  using namespace __emu;
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const cublasStatus_t status = check_product(*product, *a_layout, *b_layout, *c_layout, *d_layout);
  if (status != CUBLAS_STATUS_SUCCESS) return status;

  cublasLtMatmulPreferenceOpaque_t needs{0, {1, 1, 1, 1}};
  if (algorithm != nullptr) std::memcpy(static_cast<void*>(&needs), algorithm->data, sizeof needs);
  if (workspace_bytes < needs.workspace_bytes || reinterpret_cast<uintptr_t>(workspace) % 256 != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  // No algorithm loads more than 16 bytes at once.
  for (int i = 0; const void* matrix : {a, b, c, static_cast<const void*>(d)}) {
    if (reinterpret_cast<uintptr_t>(matrix) % std::clamp(needs.alignments[i++], 1U, 16U) != 0) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
  }

  const Product how = *product;  // the descriptors may be destroyed before the work runs
  const Matrices left = matrices_of(a, *a_layout, how.op_a), right = matrices_of(b, *b_layout, how.op_b);
  const Matrices old = matrices_of(c, *c_layout), out = matrices_of(d, *d_layout);
  const int64_t m = d_layout->rows, n = d_layout->cols, k = depth_of(how, *a_layout), batch = d_layout->batch;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  return with_sums(how.scale_type, [&]<class Scalar, class T>(Scalar, T) {
    const bool on_device = how.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE;
    const auto scale = scalar(on_device, static_cast<const Scalar*>(alpha));
    const auto kept = scalar(on_device, static_cast<const Scalar*>(beta));
    const cudaError_t error = fg::emu::enqueue(stream, "cuBLASLt's product", [=] {
      if (workspace_bytes > 0) check_write(static_cast<char*>(workspace) + workspace_bytes - 1, 1);
      for (int index = 0; index < batch; ++index) {
        std::vector<T> result =
            multiply<T>(m, n, k, scale(), left, right, kept(), old, index, how.arithmetic);
        run_epilogue(how, left, right, out.type, m, n, k, index, result);
        pack(result, m, n, out, index);
      }
    });
    return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  });
}

}  // namespace __emu_api
