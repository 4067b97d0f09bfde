// Gives CUDA's words a meaning on the host. Each thread of a block is a fiber, and a barrier switches to the next.
#undef _FORTIFY_SOURCE  // its longjmp refuses to change stacks
#include "kernels.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;
static void pause_at(int line);

#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __syncthreads() pause_at(__LINE__)
#include KERNEL_SOURCE

namespace {

constexpr int FINISHED = 0;

// swapcontext would make a system call at every switch, so it only starts the fibers.
struct Fiber {
    jmp_buf state;
    bool started;
    int line;  // of the barrier that it waits at
    alignas(64) char stack[(16 << 10) + 64];
};

Fiber fibers[THREADS];
jmp_buf scheduler;
const kernel *running;
void **arguments;
int ignored_barrier;

void serve() {
    for (;;) {
        running->run(arguments);
        pause_at(FINISHED);
    }
}

__attribute__((noinline)) void resume(Fiber &fiber) {
    if (_setjmp(scheduler)) return;
    if (fiber.started) _longjmp(fiber.state, 1);
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    makecontext(&start, serve, 0);
    fiber.started = true;
    setcontext(&start);
}

bool run_block(bool falling) {
    do {
        for (int k = 0; k < THREADS; k++) {
            threadIdx.x = falling ? THREADS - 1 - k : k;
            resume(fibers[threadIdx.x]);
        }
        for (const Fiber &fiber : fibers)
            if (fiber.line != fibers[0].line) return false;
    } while (fibers[0].line != FINISHED);
    return true;
}

template <typename... Parameters, size_t... K>
void unpack(void (*function)(Parameters...), void **values, std::index_sequence<K...>) {
    static_assert(((sizeof(Parameters) == 8) && ...), "gorgonia.org/cu passes 8 bytes for every parameter");
    function(*static_cast<Parameters *>(values[K])...);
}

template <typename... Parameters>
constexpr int count(void (*)(Parameters...)) {
    return sizeof...(Parameters);
}

#define ENTRY(name) {#name, count(name), [](void **values) { unpack(name, values, std::make_index_sequence<count(name)>()); }}
#define BOTH(name) ENTRY(name##_f64), ENTRY(name##_f32)
const kernel kernels[] = {
    BOTH(transpose), BOTH(multiply), BOTH(multiply_transposed), BOTH(column_gram), BOTH(row_gram), ENTRY(sum_parts),
};

}  // namespace

__attribute__((noinline)) static void pause_at(int line) {
    if (line == ignored_barrier) return;
    Fiber &fiber = fibers[threadIdx.x];
    fiber.line = line;
    if (!_setjmp(fiber.state)) _longjmp(scheduler, 1);
}

const kernel *kernel_named(const char *name) {
    for (const kernel &k : kernels)
        if (strcmp(k.name, name) == 0) return &k;
    return nullptr;
}

int kernel_threads() { return THREADS; }

bool kernel_launch(const kernel *chosen, const unsigned grid[3], void **parameters) {
    const char *order = getenv("FAKEGPU_THREADS"), *ignored = getenv("FAKEGPU_NO_BARRIER");
    bool falling = order && strcmp(order, "falling") == 0;
    ignored_barrier = ignored ? atoi(ignored) : -1;
    running = chosen, arguments = parameters, gridDim = {grid[0], grid[1], grid[2]};
    size_t blocks = size_t(grid[0]) * grid[1] * grid[2];
    for (size_t k = 0; k < blocks; k++) {
        size_t block = falling ? blocks - 1 - k : k;
        blockIdx = {unsigned(block % grid[0]), unsigned(block / grid[0] % grid[1]), unsigned(block / grid[0] / grid[1])};
        if (run_block(falling)) continue;
        for (Fiber &fiber : fibers) fiber.started = false;
        return false;
    }
    return true;
}
