# Builds the stand-in driver into OUT. OUT/old holds an NVML from before MIG.
OUT ?= ../../build/fakegpu
KERNELS := ../../cmd/ebbtide-gpu/kernels/kernels.cu
CFLAGS := -std=c11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -fPIC -pthread
SHARED = -shared -Wl,-soname,$(@F)
COMMON := src/ledger.c $(wildcard src/*.h) Makefile

all: $(OUT)/libcuda.so.1 $(OUT)/libnvidia-ml.so.1 $(OUT)/old/libnvidia-ml.so.1 $(OUT)/fakegpu $(OUT)/fakegpu-hold

$(OUT)/libcuda.so.1: src/cuda.c $(OUT)/kernels.o $(COMMON) | $(OUT)/old
	$(CC) $(CFLAGS) $(SHARED) $(filter %.c %.o,$^) -o $@

$(OUT)/kernels.o: src/kernels.cpp src/kernels.h $(KERNELS) Makefile | $(OUT)/old
	$(CXX) -std=c++17 -O3 -g -Wall -Wextra -Werror -fPIC -fno-exceptions -DKERNEL_SOURCE='"$(KERNELS)"' -I. -c $< -o $@

$(OUT)/libnvidia-ml.so.1: src/nvml.c $(COMMON) | $(OUT)/old
	$(CC) $(CFLAGS) $(SHARED) $(filter %.c,$^) -o $@

$(OUT)/old/libnvidia-ml.so.1: src/nvml.c $(COMMON) | $(OUT)/old
	$(CC) $(CFLAGS) $(SHARED) -DOLD_DRIVER $(filter %.c,$^) -o $@

$(OUT)/fakegpu: src/control.c $(COMMON) | $(OUT)/old
	$(CC) $(CFLAGS) $(filter %.c,$^) -o $@

$(OUT)/fakegpu-hold: src/hold.c $(OUT)/libcuda.so.1
	$(CC) $(CFLAGS) $^ -o $@

$(OUT)/old:
	mkdir -p $@
