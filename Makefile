PYTHON ?= python3
BIN := .venv/bin
NATIVE := bindings/python/ebbtide/_native
LINT_VERSION := v2.15.0
GOLANGCI := build/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: demo test test-go test-c test-python test-gpu lint linter bench bench-scaling bench-keras lib native generate kernels clean

demo: .venv/installed native
	$(BIN)/python examples/demo.py

test: test-go test-c test-python

test-go:
	PYTHON=$(PYTHON) go test -tags cuda $$(go list ./... | grep -v /ebbtide-gpu)
	go test ./cmd/ebbtide-gpu # with the tag, it would need a driver to start
	GODEBUG=cpu.avx512f=off go test -count=1 ./core/glm -run Conditions -seeds 90
	GODEBUG=cpu.avx512f=off,cpu.avx2=off go test -count=1 ./core/glm -run Conditions -seeds 90
	GOARCH=arm64 go vet ./core/... ./scheduler/... ./cmd/...

test-c: lib
	$(CC) -std=c99 -Wall -Wextra -pedantic -Werror -Iinclude tests/c/*.c -o build/abi_test \
		-Lbuild/native -lebbtide -Wl,-rpath,'$$ORIGIN/native' -pthread -lm
	flock tests/fakegpu $(MAKE) --silent -C tests/fakegpu
	rm -f build/ledger
	export FAKEGPU_LEDGER=build/ledger LD_LIBRARY_PATH=build/fakegpu; unset CUDA_VISIBLE_DEVICES; \
		build/fakegpu/fakegpu init own_pids 1000 1000000000 && build/abi_test

test-python: .venv/installed-test .venv/installed-keras .venv/installed-backends native
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Needs a GPU: the tests that otherwise use the fake driver, the doctor, and a benchmark.
test-gpu: .venv/installed-test native
	$(BIN)/ebbtide doctor --gpu
	EBBTIDE_TEST_GPU=real PYTHON=$(PYTHON) go test -tags cuda -count=1 ./core/gpu
	EBBTIDE_TEST_GPU=real $(BIN)/python -m pytest tests/python/test_gpu_fits.py tests/python/test_gpu_contexts.py
	$(BIN)/python benchmarks/gpu.py

linter: $(GOLANGCI)

lint: .venv/installed-lint linter
	$(GOLANGCI) run
	$(PYTHON) tools/cuda_toolchain.py $(GOLANGCI) run --build-tags cuda ./cmd/ebbtide-gpu/... ./core/gpu/...
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# ARGS chooses problems and solvers, as in ARGS='W1 W5 --solvers ebbtide skglm'. ARGS=--help lists them.
bench: native build/peers/bench/installed build/peers/bench-adelie/installed build/peers/r/installed
	$(BIN)/python benchmarks/fits.py $(ARGS)

bench-scaling: native
	$(BIN)/python benchmarks/scaling.py

bench-keras: .venv/installed-test .venv/installed-keras native
	$(BIN)/python benchmarks/tuners.py

# The library and its helper programs, for C hosts.
lib:
	$(PYTHON) tools/build_native.py build/native
	ln -sf libebbtide.so.1 build/native/libebbtide.so

# The same, inside the package that .venv has installed in place.
native: .venv/installed
	$(PYTHON) tools/build_native.py $(NATIVE)

generate: kernels
	go generate ./...

# Writes the PTX, and has ptxas check it.
kernels: .venv/installed-kernels
	$(BIN)/python tools/compile_kernels.py

clean:
	rm -rf .venv build dist $(NATIVE) bindings/python/*.egg-info

.venv/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build/peers/%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group $*
	touch $@

build/peers/r/installed:
	@command -v micromamba >/dev/null || { echo "make bench installs R and glmnet with micromamba, which is not on PATH;" \
		"install it, or time the other solvers with: $(BIN)/python benchmarks/fits.py" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		r-base r-glmnet r-jsonlite r-doparallel
	touch $@

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
