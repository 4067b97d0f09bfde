# Builds and runs the tests of both headers against BUILD/native, under the sanitizers. `make test-c` calls it.
BUILD ?= ../../build
SANITIZE := -fsanitize=address -fno-omit-frame-pointer
FLAGS := -Wall -Wextra -pedantic -Werror -Wshadow -g1 $(SANITIZE) -pthread -I../../include
OBJECTS := $(patsubst %,$(BUILD)/c/%.o,$(wildcard *.c *.cpp))

test: export FAKEGPU_LEDGER = $(BUILD)/ledger
test: export ASAN_OPTIONS = detect_leaks=1:detect_stack_use_after_return=1
test: $(BUILD)/c/abi_test
	rm -f $(FAKEGPU_LEDGER)
	$(BUILD)/fakegpu/fakegpu init own_pids 1000 1000000000
	$< leak 2>&1 | grep -q 'LeakSanitizer: detected memory leaks' # the control
	env -u CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH=$(BUILD)/fakegpu $<

$(BUILD)/c/abi_test: $(OBJECTS)
	$(CXX) $(FLAGS) $^ -o $@ -L$(BUILD)/native -lebbtide -Wl,-rpath,'$$ORIGIN/../native'

$(BUILD)/c/%.c.o: %.c check.h ../../include/ebbtide.h Makefile | $(BUILD)/c
	$(CC) -std=c99 $(FLAGS) -c $< -o $@

$(BUILD)/c/%.cpp.o: %.cpp check.h $(wildcard ../../include/*) Makefile | $(BUILD)/c
	$(CXX) -std=c++17 $(FLAGS) -c $< -o $@

$(BUILD)/c:
	mkdir -p $@

.PHONY: test
