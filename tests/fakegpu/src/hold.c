/* fakegpu-hold BYTES [COMMAND] takes memory on the first visible device, and keeps it while a shell runs the command,
 * or else until its input ends. It stands for a program that uses a GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

int cuInit(unsigned flags);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuMemAlloc_v2(unsigned long long *pointer, size_t size);
int cuGetErrorName(int error, const char **name);

int main(int count, char **args) {
    void *context;
    unsigned long long pointer;
    int error = count < 2 ? 1 : cuInit(0);
    if (!error) error = cuCtxCreate_v2(&context, 0, 0);
    if (!error) error = cuMemAlloc_v2(&pointer, strtoull(args[1], NULL, 10));
    if (error) {
        const char *name = "an unknown error";
        cuGetErrorName(error, &name);
        fprintf(stderr, "fakegpu-hold: %s\n", name);
        return 1;
    }
    if (count > 2) return system(args[2]) != 0;
    puts("held");
    fflush(stdout);
    while (getchar() != EOF) continue;
    return 0;
}
