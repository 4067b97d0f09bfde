// The products of a fit. `make kernels` compiles this file to kernels.ptx.
//
// X lies column by column, so a warp reads consecutive rows. Blocks have THREADS
// threads, and every parameter takes 8 bytes. A long sum is cut into gridDim.z
// parts, which sum_parts adds in order: with no atomics, results repeat exactly.

typedef long long Index;

constexpr int THREADS = 256, WARP = 32, WARPS = THREADS / WARP;

// This block's stretch of a sum.
struct Part {
    Index begin, end;
    __device__ explicit Part(Index length) {
        Index share = ((length + gridDim.z - 1) / gridDim.z + WARP - 1) / WARP * WARP;
        begin = share * blockIdx.z;
        end = begin + share < length ? begin + share : length;
    }
};

// Writes the row-major src into columns that lie pitch apart. Grid: tiles of columns, tiles of rows.
template <typename T>
__device__ void transpose(const T *src, Index rows, Index cols, T *dst, Index pitch) {
    constexpr int SIDE = 64;
    __shared__ T tile[SIDE][SIDE + 1];  // the odd width spreads a column over the banks
    Index left = Index(blockIdx.x) * SIDE, top = Index(blockIdx.y) * SIDE;
    int along = threadIdx.x % SIDE;
    for (int i = threadIdx.x / SIDE; i < SIDE; i += THREADS / SIDE)
        if (top + i < rows && left + along < cols) tile[i][along] = src[(top + i) * cols + left + along];
    __syncthreads();
    for (int j = threadIdx.x / SIDE; j < SIDE; j += THREADS / SIDE)
        if (top + along < rows && left + j < cols) dst[(left + j) * pitch + top + along] = tile[along][j];
}

// dst[part][class][row] = (X - centre) coef[class]. Grid: THREADS rows, classes, parts of the columns.
template <typename T>
__device__ void multiply(const T *x, Index pitch, Index rows, Index cols, const double *centre, const double *coef,
                         double *dst) {
    __shared__ double centres[THREADS], coefs[THREADS];
    Index row = Index(blockIdx.x) * THREADS + threadIdx.x;
    Part part(cols);
    double sum = 0;
    for (Index first = part.begin; first < part.end; first += THREADS) {
        int count = part.end - first < THREADS ? int(part.end - first) : THREADS;
        if (int(threadIdx.x) < count) {
            centres[threadIdx.x] = centre[first + threadIdx.x];
            coefs[threadIdx.x] = coef[blockIdx.y * cols + first + threadIdx.x];
        }
        __syncthreads();
        if (row < rows)
            for (int k = 0; k < count; k++)
                if (coefs[k] != 0) sum += (x[(first + k) * pitch + row] - centres[k]) * coefs[k];
        __syncthreads();
    }
    if (row < rows) dst[(Index(blockIdx.z) * gridDim.y + blockIdx.y) * rows + row] = sum;
}

// dst[part][class][column] = (X - centre)' response[class]. Grid: 32 columns, classes, parts of the rows.
template <typename T>
__device__ void multiply_transposed(const T *x, Index pitch, Index rows, Index cols, const double *centre,
                                    const double *response, double *dst) {
    constexpr int EACH = 4, COLUMNS = WARPS * EACH;  // a warp reads the response once for EACH columns
    __shared__ double lanes[COLUMNS][WARP + 1];
    int lane = threadIdx.x % WARP, ours = threadIdx.x / WARP * EACH;
    Index left = Index(blockIdx.x) * COLUMNS, first = left + ours;
    Part part(rows);
    double sums[EACH] = {}, centres[EACH];
    for (int k = 0; k < EACH; k++) centres[k] = first + k < cols ? centre[first + k] : 0;
    for (Index row = part.begin + lane; row < part.end && first < cols; row += WARP) {
        double factor = response[blockIdx.y * rows + row];
        for (int k = 0; k < EACH; k++)
            if (first + k < cols) sums[k] += (x[(first + k) * pitch + row] - centres[k]) * factor;
    }
    for (int k = 0; k < EACH; k++) lanes[ours + k][lane] = sums[k];
    __syncthreads();
    if (threadIdx.x < COLUMNS && left + threadIdx.x < cols) {
        double sum = 0;
        for (int k = 0; k < WARP; k++) sum += lanes[threadIdx.x][k];
        dst[(Index(blockIdx.z) * gridDim.y + blockIdx.y) * cols + left + threadIdx.x] = sum;
    }
}

constexpr int TILE = 64, STEP = 32;

// Stages STEP elements of TILE vectors, with neighbouring threads on neighbouring addresses.
template <typename Vectors>
__device__ void stage(double (&tile)[STEP][TILE + 1], const Vectors &vectors, Index first, Index at, Index end) {
    for (int slot = threadIdx.x; slot < STEP * TILE; slot += THREADS) {
        int k = Vectors::CONTIGUOUS ? slot / STEP : slot % TILE, d = Vectors::CONTIGUOUS ? slot % STEP : slot / TILE;
        tile[d][k] = first + k < vectors.count && at + d < end ? vectors(first + k, at + d) : 0;
    }
}

// dst[part][i][j] = a[i] . b[j]; with `lower`, only the tiles that have some j <= i. A thread keeps 4 x 4 sums.
// Grid: tiles of b, tiles of a, parts of the length.
template <typename Vectors>
__device__ void inner_products(const Vectors &a, const Vectors &b, Index length, bool lower, double *dst) {
    constexpr int EACH = 4, ACROSS = TILE / EACH;
    __shared__ double of_a[STEP][TILE + 1], of_b[STEP][TILE + 1];
    if (lower && blockIdx.x > blockIdx.y) return;
    Index top = Index(blockIdx.y) * TILE, left = Index(blockIdx.x) * TILE;
    int down = threadIdx.x / ACROSS * EACH, across = threadIdx.x % ACROSS;
    Part part(length);
    double sums[EACH][EACH] = {};
    for (Index at = part.begin; at < part.end; at += STEP) {
        stage(of_a, a, top, at, part.end);
        stage(of_b, b, left, at, part.end);
        __syncthreads();
        if (top + down < a.count)
            for (int d = 0; d < STEP; d++)
                for (int i = 0; i < EACH; i++)
                    for (int j = 0; j < EACH; j++) sums[i][j] += of_a[d][down + i] * of_b[d][across + j * ACROSS];
        __syncthreads();
    }
    for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++) {
            Index row = top + down + i, column = left + across + j * ACROSS;
            if (row < a.count && column < b.count) dst[(blockIdx.z * a.count + row) * b.count + column] = sums[i][j];
        }
}

// A standardized column, or the intercept's if the number is negative. Each group has factors of its own.
struct Column {
    double centre, scale;
    Index number, group;
};

template <typename T>
struct Columns {
    static constexpr bool CONTIGUOUS = true;
    const T *x;
    Index pitch, length;
    const int *rows;
    const double *factors;
    const Column *columns;
    Index count;
    __device__ double operator()(Index k, Index d) const {
        const Column &c = columns[k];
        return (c.number < 0 ? 1 : x[c.number * pitch + rows[d]] - c.centre) * factors[c.group * length + d] * c.scale;
    }
};

template <typename T>
struct Rows {
    static constexpr bool CONTIGUOUS = false;
    const T *x;
    Index pitch;
    const double *roots;
    Index count;
    const double *centre, *factors;
    __device__ double operator()(Index k, Index d) const {
        return (x[d * pitch + k] - centre[d]) * factors[d] * roots[k];
    }
};

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)

#define KERNELS_OF(T, suffix)                                                                                       \
    KERNEL transpose_##suffix(const T *src, Index rows, Index cols, T *dst, Index pitch) {                          \
        transpose(src, rows, cols, dst, pitch);                                                                     \
    }                                                                                                               \
    KERNEL multiply_##suffix(const T *x, Index pitch, Index rows, Index cols, const double *centre,                 \
                             const double *coef, double *dst) {                                                     \
        multiply(x, pitch, rows, cols, centre, coef, dst);                                                          \
    }                                                                                                               \
    KERNEL multiply_transposed_##suffix(const T *x, Index pitch, Index rows, Index cols, const double *centre,      \
                                        const double *response, double *dst) {                                      \
        multiply_transposed(x, pitch, rows, cols, centre, response, dst);                                           \
    }                                                                                                               \
    KERNEL column_gram_##suffix(const T *x, Index pitch, Index length, const int *rows, const double *factors,      \
                                const Column *a, Index a_count, const Column *b, Index b_count, double *dst) {      \
        inner_products(Columns<T>{x, pitch, length, rows, factors, a, a_count},                                     \
                       Columns<T>{x, pitch, length, rows, factors, b, b_count}, length, a == b, dst);               \
    }                                                                                                               \
    KERNEL row_gram_##suffix(const T *a, Index a_pitch, const double *a_roots, Index a_count, const T *b,           \
                             Index b_pitch, const double *b_roots, Index b_count, Index length,                     \
                             const double *centre, const double *factors, double *dst) {                            \
        inner_products(Rows<T>{a, a_pitch, a_roots, a_count, centre, factors},                                      \
                       Rows<T>{b, b_pitch, b_roots, b_count, centre, factors}, length, a == b, dst);                \
    }

KERNELS_OF(double, f64)
KERNELS_OF(float, f32)

// Grid: THREADS values.
KERNEL sum_parts(const double *src, Index parts, Index count, double *dst) {
    Index at = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (at >= count) return;
    double sum = 0;
    for (Index part = 0; part < parts; part++) sum += src[part * count + at];
    dst[at] = sum;
}
