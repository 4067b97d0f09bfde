/* `cycles COUNT [leak]` has 4 threads share COUNT calls of cycle(), after 400 to warm up.
 * It prints how many gave the right fit, how far RSS grew in bytes, and the handles left. */
#include <ebbtide.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4, ROWS = 200, COLS = 20 };

static double x[ROWS * COLS], y[ROWS];
static int leaking, cycles_each;

/* Fits a Lasso of y on x, frees it unless `leaking`, and returns its first coefficient, which is near 3. */
static double cycle(double alpha);

static void *repeat(void *right) {
    for (int i = 0; i < cycles_each; i++) {
        const double coef = cycle(1e-4);
        *(int *)right += coef > 2.99 && coef < 3;
    }
    return NULL;
}

static int in_threads(int count) {
    pthread_t threads[THREADS];
    int right[THREADS] = {0}, sum = 0;
    cycles_each = count / THREADS;
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, repeat, &right[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), sum += right[i];
    return sum;
}

static long resident(void) {
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*s %ld", &pages) != 1) abort();
    fclose(statm);
    return pages * sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv) {
    const int count = atoi(argv[1]);
    for (int i = 0; i < ROWS * COLS; i++) x[i] = (double)rand() / RAND_MAX;
    for (int i = 0; i < ROWS; i++) y[i] = 3 * x[i * COLS] - x[i * COLS + 1];

    in_threads(400);
    leaking = argc > 2;
    const long before = resident();
    const int right = in_threads(count);
    ebb_ledger ledger;
    if (ebb_memory(&ledger, sizeof ledger, NULL)) return 1;
    printf("%d %ld %ld\n", right, resident() - before, (long)ledger.live_handles);
    return 0;
}
