# Tests, benchmarks and linters. The Makefile includes this.

UNIT_TESTS    := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
TEST_PROGRAMS := $(BUILD)/diff1d $(PLUGINS) $(BUILD)/agreement $(BUILD)/faults.so $(if $(NVCC),$(BUILD)/crowded_gpu)
PYTEST         = DIFF1D_BUILD=$(BUILD) $(PYTHON) -m pytest tests/end_to_end -n $(WORKERS) $(PYTEST_FLAGS)
# Tests often wait for the disk or for a signal, so there is one more worker than there are cores.
WORKERS       ?= $(shell cores=$$(nproc); echo $$((cores < 8 ? cores + 1 : 8)))
OR_NONE_SELECTED := || test $$? = 5
SANITIZE      := -O1 -g1 -fno-omit-frame-pointer -fno-sanitize-recover=all

.PHONY: test test-slow test-all test-programs unit-tests slow-unit-tests slow-end-to-end-tests test-gpu test-kills test-cuda-12 \
        sanitize sanitize-gpu fuzz bench bench-programs lint format

test: ## Install what is missing, and run the quick tests; those for the GPU are skipped without one
	@scripts/install-packages build test
	@$(SUBMAKE) all python test-programs $(UNIT_TESTS)
	@$(SUBMAKE) unit-tests
	$(PYTEST) -m 'not slow and not alone'
	$(PYTEST) -m alone -n 0 $(if $(PYTEST_FLAGS),$(OR_NONE_SELECTED))

test-slow: ## Install what is missing, and run the tests that `make test` leaves out
	@scripts/install-packages build test
	@$(SUBMAKE) all python test-programs $(UNIT_TESTS)
	@$(SUBMAKE) slow-unit-tests slow-end-to-end-tests

test-all: test ## Run the quick tests, and then the slow ones
	@$(SUBMAKE) test-slow

slow-unit-tests:
	DIFF1D_SLOW_TESTS=1 $(BUILD)/unit/test_compile

slow-end-to-end-tests:
	$(PYTEST) -m 'slow and not alone' $(if $(PYTEST_FLAGS),$(OR_NONE_SELECTED))

test-programs: $(TEST_PROGRAMS)

unit-tests: $(UNIT_TESTS)
	@for program in $^; do $$program || exit; done

test-gpu: ## Run only the GPU tests, and fail without a GPU; needs just pytest, xdist and h5py
	@$(SUBMAKE) all python test-programs
	$(PYTEST) -m 'gpu and not alone' --require-gpu
	$(PYTEST) -m alone -n 0 --require-gpu

test-kills: ## Kill a run 1,000 times at random, and check its file each time
	@$(SUBMAKE) test-programs
	$(PYTEST) -k random_kills --kills 1000

FROM_CONDA_FORGE := micromamba create --yes --quiet --override-channels --channel conda-forge

CUDA_12 ?= $(abspath $(BUILD))/cuda-12-toolkit
test-cuda-12: ## Build with CUDA 12.4 from conda-forge, and compile each kind of kernel with its NVRTC; needs micromamba
	[ -x $(CUDA_12)/bin/nvcc ] || $(FROM_CONDA_FORGE) --prefix $(CUDA_12) cuda-version=12.4 \
	    cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-nvrtc-dev
	@$(SUBMAKE) BUILD=$(BUILD)/cuda-12 NVCC=$(CUDA_12)/bin/nvcc CUDA_ARCH=all-major all $(BUILD)/cuda-12/unit/test_compile
	DIFF1D_SLOW_TESTS=1 $(BUILD)/cuda-12/unit/test_compile

# Instrumenting the CPU's kernels takes minutes, so those of UNUSED_SIMDS are compiled only to link.
$(foreach simd,$(UNUSED_SIMDS),$(foreach bits,. .32. .64.,$(BUILD)/src/backend/%.$(simd)$(bits)o)): COMPILE += -O0 -fno-sanitize=all

SANITIZED_SIMD ?= $(or $(filter avx2,$(SIMDS)),baseline)
SANITIZED       = NVCC= MPICC= UNUSED_SIMDS='$(filter-out $(SANITIZED_SIMD),$(SIMDS))'
sanitize: export DIFF1D_SIMD = $(SANITIZED_SIMD)
sanitize: ## Run the quick tests under ASan and UBSan, and the writer's under TSan, for SANITIZED_SIMD and without CUDA
	@$(SUBMAKE) BUILD=$(BUILD)/asan $(SANITIZED) CFLAGS='$(SANITIZE) -fsanitize=address,undefined' test-programs unit-tests
	LSAN_OPTIONS=suppressions=$(CURDIR)/tests/support/leaks.txt:print_suppressions=0 \
	    $(subst $(BUILD) ,$(BUILD)/asan ,$(PYTEST)) -m 'not slow and not gpu and not unsanitized'
	@$(SUBMAKE) BUILD=$(BUILD)/tsan $(SANITIZED) CAIRO= CFLAGS='$(SANITIZE) -fsanitize=thread' test-programs
	OMP_THREAD_LIMIT=1 $(subst $(BUILD) ,$(BUILD)/tsan ,$(PYTEST)) -m 'writer and not gpu and not unsanitized'

sanitize-gpu: $(BUILD)/agreement $(BUILD)/diff1d ## Run each kernel under compute-sanitizer's memcheck and racecheck
	tests/backends/sanitize $(BUILD)

FUZZ_SECONDS ?= 60
fuzz: ## Fuzz the config, formula and table readers under ASan and UBSan, for FUZZ_SECONDS each
	@scripts/install-packages build fuzz
	@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang NVCC= WERROR= UNUSED_SIMDS='$(SIMDS)' CFLAGS='$(SANITIZE) -w -fsanitize=address,undefined,fuzzer-no-link' \
	    $(patsubst tests/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))
	tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS)

# Debian compiles SUNDIALS without optimisation, which would flatter diff1d, so the default is conda-forge's.
CONDA_SUNDIALS := $(abspath $(BUILD))/sundials
HAS_SUNDIALS    = test -e $(CONDA_SUNDIALS)/include/cvode/cvode.h
ifeq ($(origin SUNDIALS),undefined)
FETCHES_SUNDIALS := $(if $(filter-out 0,$(NO_INSTALL)),,$(shell command -v micromamba))
SUNDIALS         := $(if $(shell $(HAS_SUNDIALS) && echo yes),-I$(CONDA_SUNDIALS)/include -L$(CONDA_SUNDIALS)/lib -lsundials_cvode -lsundials_core)
endif
SUNDIALS_INCLUDES = $(patsubst -I%,-isystem %,$(filter -I%,$(SUNDIALS)))

bench: ## Validate and time diff1d beside its baselines; BENCH='gpu cpu' picks some
	$(if $(FETCHES_SUNDIALS),-$(HAS_SUNDIALS) || $(FROM_CONDA_FORGE) --prefix $(CONDA_SUNDIALS) sundials=7)
	@$(SUBMAKE) all python bench-programs
	$(BUILD)/bench $(BUILD) $(or $(SCRATCH),$(BUILD)/scratch) $(BENCH)

# The benchmarks skip the rows of a peer that is not there.
bench-programs: $(BUILD)/bench $(BUILD)/classic_loop $(BUILD)/sundials.flags $(if $(SUNDIALS),$(BUILD)/cvode_peer)

C_FILES := $(filter-out tests/data/%,$(shell find src include tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh'))
HASH    := \#
HAS_CVODE_HEADER = $(shell echo '$(HASH)include <cvode/cvode.h>' | $(CC) $(SUNDIALS_INCLUDES) -E - >/dev/null 2>&1 && echo yes)
TIDIED   = $(filter-out $(if $(NVCC),,src/backend/cuda/% %/crowded_gpu.c) $(if $(HAS_CVODE_HEADER),,%/cvode_peer.c) $(if $(CMINPACK),,%/descend.c),$(filter %.c,$(C_FILES)))
PYTHON_FILES := python setup.py tests
LINTERS := $(BUILD)/linters/bin
# clang borrows gcc's omp.h, less one attribute that it does not know.
TIDY_FLAGS = -std=c11 -fopenmp $(INCLUDES) $(SUNDIALS_INCLUDES) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags mpi-c cairo)) -DREAL_BITS=64 -isystem $(BUILD)/linters/openmp '-D__malloc__(x)='
# At its default of 225,000 nodes a function, the path analyser takes four fifths of clang-tidy's time.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=30000
TIDY        = xargs -P $$(nproc) -I{} $(LINTERS)/clang-tidy --quiet {} -- $(TIDY_FLAGS)

lint: $(LINTERS)/ruff ## Run clang-format, clang-tidy, ruff, mypy and shellcheck
	@mkdir -p $(BUILD)/linters/openmp && cp $$($(CC) -print-file-name=include/omp.h) $(BUILD)/linters/openmp
	$(LINTERS)/clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter-out %.simd.c,$(TIDIED)) | $(TIDY)
	printf '%s\n' $(filter %.simd.c,$(TIDIED)) | $(TIDY) -DSIMD=baseline
	$(LINTERS)/ruff check $(PYTHON_FILES)
	$(LINTERS)/ruff format --check $(PYTHON_FILES)
	$(LINTERS)/mypy python setup.py tests/bench
	$(LINTERS)/shellcheck scripts/* tests/fuzz/run tests/backends/sanitize .ci/run packaging/diff1d.bash

format: $(LINTERS)/ruff ## Format all code
	$(LINTERS)/clang-format -i $(C_FILES)
	$(LINTERS)/ruff format $(PYTHON_FILES)

# Formatters disagree between versions, so the linters are pinned, in an environment of their own.
$(LINTERS)/ruff: .ci/linters.txt
	@scripts/install-packages lint
	$(PYTHON) -m venv $(BUILD)/linters
	$(LINTERS)/pip install --quiet --requirement $< && touch $@

$(BUILD)/unit/%: $(BUILD)/tests/unit/%.c.o $(BUILD)/core.a
	$(call quietly,link) $(LINK) -lcmocka

$(BUILD)/fuzz/%: $(BUILD)/tests/fuzz/%.c.o $(BUILD)/core.a
	$(call quietly,link) $(LINK) -fsanitize=fuzzer

$(BUILD)/agreement: $(call objects,tests/backends/agreement.c tests/backends/compare.c) $(BUILD)/core.a
	$(call quietly,link) $(LINK)

$(BUILD)/crowded_gpu: $(call objects,tests/backends/crowded_gpu.c) $(BUILD)/core.a
	$(call quietly,link) $(LINK)

$(BUILD)/faults.so: tests/support/faults.c
	$(call quietly,cc  ) $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC $< -o $@ -ldl

$(BUILD)/bench: $(call objects,$(patsubst %,tests/bench/%.c,answers bench chosen_grid cycles length_and_end fits long_grids python short_intervals default_sweeps stiff study sweeps timing) \
                $(if $(NVCC),tests/bench/gpu_baselines.cu)) $(BUILD)/baselines.o $(BUILD)/core.a
	$(call quietly,link) $(LINK) $(if $(NVCC),-lcusparse -lcufft -Wl$(,)-rpath$(,)$(CUDA_LIB))

# The baselines get every advantage that a user's own build would have.
$(BUILD)/baselines.o: tests/bench/baselines.c
	$(call quietly,cc  ) $(CC) $(INCLUDES) $(WARNINGS) -O3 -march=native -fopenmp -c $< -o $@

$(BUILD)/classic_loop: tests/bench/classic_loop.c
	$(call quietly,cc  ) $(CC) $(WARNINGS) -O3 -march=native $< -o $@

# -ffast-math gives it glibc's vector form of exp().
$(BUILD)/cvode_peer: tests/bench/cvode_peer.c $(BUILD)/sundials.flags
	$(call quietly,cc  ) $(CC) $(WARNINGS) -O3 -march=native -ffast-math $< -o $@ $(SUNDIALS) $(call run_paths,$(SUNDIALS)) -lm
