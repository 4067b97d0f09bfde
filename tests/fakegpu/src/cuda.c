/* libcuda.so.1. Device memory is host memory that costs nothing until it is written, and kernels run at their launch.
 *
 *   FAKEGPU_THREADS=falling   runs blocks and their threads from the last to the first
 *   FAKEGPU_NO_BARRIER=30     ignores the barrier on that line of the kernels' source
 *   FAKEGPU_LEAK=1            makes cuMemFree only pretend
 *   FAKEGPU_SKEW=0.01         makes every double that is read from the device that much too large */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels.h"
#include "ledger.h"

#define ERRORS(X)                                                      \
    X(SUCCESS, 0, "no error")                                          \
    X(ERROR_INVALID_VALUE, 1, "invalid argument")                      \
    X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                         \
    X(ERROR_NOT_INITIALIZED, 3, "initialization error")                \
    X(ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")      \
    X(ERROR_INVALID_DEVICE, 101, "invalid device ordinal")             \
    X(ERROR_INVALID_IMAGE, 200, "device kernel image is invalid")      \
    X(ERROR_INVALID_CONTEXT, 201, "invalid device context")            \
    X(ERROR_NOT_FOUND, 500, "named symbol not found")                  \
    X(ERROR_ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered") \
    X(ERROR_LAUNCH_FAILED, 719, "unspecified launch failure")          \
    X(ERROR_UNKNOWN, 999, "unknown error")

#define CODE(name, code, text) CUDA_##name = code,
enum { ERRORS(CODE) };

typedef unsigned long long address;

enum { POISONED = 1 << 20 };

/* A buffer ends where a page that cannot be touched begins, so a kernel that runs past it crashes. */
struct buffer {
    char *start, *mapping;
    size_t size, mapped;
    struct buffer *next;
};

struct context {
    int device;
    bool destroyed; /* the struct stays, so that a later use is an error */
    struct buffer *buffers;
};

static const struct machine *machine;
static int initialized_by, visible[MOST_DEVICES], visible_count;
static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct context *current;

/* As with the real driver, a fork of a process that has called cuInit can do nothing. */
#define ENTER() \
    MAY_FAIL(); \
    if (initialized_by != getpid()) return CUDA_ERROR_NOT_INITIALIZED
#define ENTER_DEVICE(ordinal) \
    ENTER();                  \
    if (ordinal < 0 || ordinal >= visible_count) return CUDA_ERROR_INVALID_DEVICE
#define ENTER_CONTEXT() \
    ENTER();            \
    if (!current || current->destroyed) return CUDA_ERROR_INVALID_CONTEXT

/* An entry of CUDA_VISIBLE_DEVICES is a card's index or the start of a UUID. */
static int find_device(const char *entry) {
    char *end, uuid[UUID_TEXT];
    long index = strtol(entry, &end, 10);
    for (int device = 0; device < machine->device_count; device++) {
        device_uuid_text(device, uuid);
        bool card = machine->devices[device].parent == WHOLE_CARD;
        if (end != entry ? card && index-- == 0 : strncmp(entry, uuid, strlen(entry)) == 0) return device;
    }
    return -1;
}

static void list_visible(void) {
    const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
    char *entries = strdup(chosen ? chosen : ""), *rest = entries;
    for (char *entry; visible_count < MOST_DEVICES && (entry = strsep(&rest, ",")) && *entry && find_device(entry) >= 0;)
        visible[visible_count++] = find_device(entry);
    free(entries);
    for (int device = 0; !chosen && device < machine->device_count; device++) visible[visible_count++] = device;
    /* A process gets one MIG instance and nothing else. A card's first instance follows it in the ledger. */
    for (int i = 0; i < visible_count; i++) {
        const struct device *device = &machine->devices[visible[i]];
        if (device->mig_mode || device->parent != WHOLE_CARD) visible[0] = visible[i] + device->mig_mode, visible_count = 1;
    }
}

int cuInit(unsigned flags) {
    MAY_FAIL();
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (initialized_by) return initialized_by == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
    if ((machine = ledger_open())) list_visible();
    if (!visible_count) return CUDA_ERROR_NO_DEVICE;
    initialized_by = getpid();
    return CUDA_SUCCESS;
}

int cuDriverGetVersion(int *version) {
    MAY_FAIL();
    *version = 12090;
    return CUDA_SUCCESS;
}

#define NAME(name, code, text) case code: *out = "CUDA_" #name; return CUDA_SUCCESS;
int cuGetErrorName(int error, const char **out) {
    switch (error) { ERRORS(NAME) }
    return CUDA_ERROR_INVALID_VALUE;
}

#define TEXT(name, code, text) case code: *out = text; return CUDA_SUCCESS;
int cuGetErrorString(int error, const char **out) {
    switch (error) { ERRORS(TEXT) }
    return CUDA_ERROR_INVALID_VALUE;
}

int cuDeviceGetCount(int *count) {
    ENTER();
    *count = visible_count;
    return CUDA_SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
    ENTER_DEVICE(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

int cuDeviceGetName(char *name, int size, int ordinal) {
    ENTER_DEVICE(ordinal);
    snprintf(name, size, "%s", device_name(visible[ordinal]));
    return CUDA_SUCCESS;
}

int cuDeviceGetUuid(unsigned char *uuid, int ordinal) {
    ENTER_DEVICE(ordinal);
    device_uuid(visible[ordinal], uuid);
    return CUDA_SUCCESS;
}

int cuDeviceTotalMem_v2(size_t *bytes, int ordinal) {
    ENTER_DEVICE(ordinal);
    *bytes = machine->devices[visible[ordinal]].memory;
    return CUDA_SUCCESS;
}

int cuCtxCreate_v2(struct context **context, unsigned flags, int ordinal) {
    (void)flags;
    ENTER_DEVICE(ordinal);
    if (!ledger_charge(visible[ordinal], 1, 0)) return CUDA_ERROR_OUT_OF_MEMORY;
    *context = current = calloc(1, sizeof *current);
    current->device = visible[ordinal];
    return CUDA_SUCCESS;
}

static void release(struct context *context, struct buffer **link) {
    struct buffer *buffer = *link;
    *link = buffer->next;
    munmap(buffer->mapping, buffer->mapped);
    ledger_charge(context->device, 0, -(int64_t)buffer->size);
    free(buffer);
}

int cuCtxDestroy_v2(struct context *context) {
    ENTER();
    if (!context || context->destroyed) return CUDA_ERROR_INVALID_CONTEXT;
    pthread_mutex_lock(&buffers_lock);
    while (context->buffers) release(context, &context->buffers);
    context->destroyed = true;
    pthread_mutex_unlock(&buffers_lock);
    ledger_charge(context->device, -1, 0);
    if (current == context) current = NULL;
    return CUDA_SUCCESS;
}

int cuCtxSetCurrent(struct context *context) {
    ENTER();
    current = context;
    return CUDA_SUCCESS;
}

int cuCtxGetCurrent(struct context **context) {
    ENTER();
    *context = current;
    return CUDA_SUCCESS;
}

int cuCtxSynchronize(void) {
    ENTER_CONTEXT();
    return CUDA_SUCCESS;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER_CONTEXT();
    *total = machine->devices[current->device].memory;
    *available = *total - ledger_used(current->device);
    return CUDA_SUCCESS;
}

int cuMemAlloc_v2(address *pointer, size_t size) {
    ENTER_CONTEXT();
    if (size == 0) return CUDA_ERROR_INVALID_VALUE;
    size_t page = getpagesize(), usable = (size + page - 1) / page * page;
    char *mapping = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    if (!ledger_charge(current->device, 0, (int64_t)size)) {
        munmap(mapping, usable + page);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    mprotect(mapping + usable, page, PROT_NONE);
    char *start = mapping + (usable - size) / sizeof(double) * sizeof(double);
    memset(start, 0xff, size < POISONED ? size : POISONED); /* NaN, as a card does not clear its memory */
    struct buffer *buffer = malloc(sizeof *buffer);
    pthread_mutex_lock(&buffers_lock);
    *buffer = (struct buffer){start, mapping, size, usable + page, current->buffers};
    current->buffers = buffer;
    pthread_mutex_unlock(&buffers_lock);
    *pointer = (address)start;
    return CUDA_SUCCESS;
}

int cuMemFree_v2(address pointer) {
    ENTER_CONTEXT();
    pthread_mutex_lock(&buffers_lock);
    struct buffer **link = &current->buffers;
    while (*link && (address)(*link)->start != pointer) link = &(*link)->next;
    bool found = *link;
    if (found && !getenv("FAKEGPU_LEAK")) release(current, link);
    pthread_mutex_unlock(&buffers_lock);
    return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool allocated(address pointer, size_t size) {
    bool inside = false;
    pthread_mutex_lock(&buffers_lock);
    for (const struct buffer *b = current->buffers; b; b = b->next)
        inside |= size <= b->size && pointer - (address)b->start <= b->size - size;
    pthread_mutex_unlock(&buffers_lock);
    return inside;
}

int cuMemcpyHtoD_v2(address to, const void *from, size_t size) {
    ENTER_CONTEXT();
    if (!allocated(to, size)) return CUDA_ERROR_INVALID_VALUE;
    memcpy((void *)to, from, size);
    return CUDA_SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, address from, size_t size) {
    ENTER_CONTEXT();
    if (!allocated(from, size)) return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, (void *)from, size);
    const char *skew = getenv("FAKEGPU_SKEW");
    double factor = skew ? 1 + atof(skew) : 1;
    for (size_t i = 0; skew && i < size / sizeof(double); i++) ((double *)to)[i] *= factor;
    return CUDA_SUCCESS;
}

int cuMemsetD8_v2(address to, unsigned char value, size_t size) {
    ENTER_CONTEXT();
    if (!allocated(to, size)) return CUDA_ERROR_INVALID_VALUE;
    memset((void *)to, value, size);
    return CUDA_SUCCESS;
}

/* A module is its PTX, which only says which kernels there are. */
int cuModuleLoadData(char **module, const char *image) {
    ENTER_CONTEXT();
    if (!strstr(image, "\n.target sm_")) return CUDA_ERROR_INVALID_IMAGE;
    *module = strdup(image);
    return CUDA_SUCCESS;
}

int cuModuleGetFunction(const struct kernel **kernel, const char *module, const char *name) {
    ENTER_CONTEXT();
    if (!(*kernel = kernel_named(name))) return CUDA_ERROR_NOT_FOUND;
    char last[128];
    snprintf(last, sizeof last, ".param .u64 %s_param_%d\n)", name, (*kernel)->parameter_count - 1);
    return strstr(module, last) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

int cuLaunchKernel(const struct kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **parameters, void **extra) {
    ENTER_CONTEXT();
    bool grid_fits = grid_x - 1 < 0x7fffffff && grid_y - 1 < 0xffff && grid_z - 1 < 0xffff;
    if (!grid_fits || block_x != (unsigned)kernel_threads() || block_y != 1 || block_z != 1 || shared || stream || extra)
        return CUDA_ERROR_INVALID_VALUE;
    return kernel_launch(kernel, (unsigned[]){grid_x, grid_y, grid_z}, parameters) ? CUDA_SUCCESS : CUDA_ERROR_LAUNCH_FAILED;
}
