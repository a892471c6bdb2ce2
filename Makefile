# `make help` lists the targets and the switches.

# Only the command line changes this. In conda's environment, BUILD names the machine.
BUILD     := build
CFLAGS    ?= -g1
# A package manager's -O2 is meant for any program, and these kernels need -O3. Other levels are kept.
LEVELS    := $(filter-out $(if $(filter environment,$(origin CFLAGS)),-O2),$(filter -O%,$(CFLAGS)))
override CFLAGS := $(or $(LEVELS),-O3) $(filter-out -O%,$(CFLAGS))
NVCC      ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
OLDEST_CUDA := 12
CUDA_MAJOR  := $(if $(NVCC),$(shell $(NVCC) --version 2>/dev/null | sed -n 's/.*release \([0-9]*\)\..*/\1/p'))
ifeq ($(shell test '$(CUDA_MAJOR)' -lt $(OLDEST_CUDA) 2>/dev/null && echo old),old)
$(warning $(NVCC) is of CUDA $(CUDA_MAJOR), and diff1d needs $(OLDEST_CUDA) or later. Building for the CPU alone)
override NVCC :=
endif
# The card that is present. Without one, sm_80, whose PTX the driver compiles for any later card.
CUDA_ARCH ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),native,sm_80)
MPICC     ?= $(shell command -v mpicc)
# An mpicc may name a compiler that is not installed, as conda's does.
export OMPI_CC  ?= $(CC)
export MPICH_CC ?= $(CC)
CAIRO     ?= $(shell pkg-config --exists cairo-svg 2>/dev/null && echo cairo)
CMINPACK  ?= $(shell pkg-config --cflags --libs cminpack 2>/dev/null)
PYTHON    ?= $(shell scripts/find-python)
JOBS      := $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE    = $(MAKE) --no-print-directory $(JOBS)

# Identical bits on every back end depend on no contraction and no fast-math, so these come last.
EXACT     := -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
SHAREABLE := -fPIC -fvisibility=hidden
WARNINGS  := -Wall -Wextra -Wshadow -Wstrict-prototypes $(WERROR)
# One in PKG_CONFIG_PATH comes first. Debian's hdf5 may be the one for MPI, so hdf5-serial is next.
HDF5      := $(shell PKG_CONFIG_LIBDIR= pkg-config --exists hdf5 2>/dev/null && echo hdf5 || \
                     { pkg-config --exists hdf5-serial 2>/dev/null && echo hdf5-serial || echo hdf5; })
INCLUDES  := -D_GNU_SOURCE -Iinclude -Isrc -Itests \
             $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(HDF5) 2>/dev/null))
LIBRARIES := $(shell pkg-config --libs-only-L $(HDF5) 2>/dev/null) -lhdf5_hl -lhdf5 -lm -ldl
# conda keeps GNU libiconv beside HDF5, and its iconv.h then hides the C library's.
LIBRARIES += $(if $(wildcard $(patsubst -L%,%/libiconv.so,$(filter -L%,$(LDFLAGS) $(LIBRARIES)))),-liconv)

# NAME.real.c is compiled for each precision, NAME.simd.c for each instruction set, and
# NAME.real.simd.c for each pair of them.
SIMDS         := baseline $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),avx2 avx512)
# x86's baseline calls the C library for each fma(), so more than -O1 doubles its build time and gains little.
SIMD_baseline := $(if $(filter avx2,$(SIMDS)),-mno-avx $(if $(filter -O2 -O3,$(CFLAGS)),-O1))
SIMD_avx2     := -mavx2 -mfma -mno-avx512f
SIMD_avx512   := -mavx512f -mavx512dq -mavx512vl -mfma
for_each = $(foreach stem,$3,$(if $(findstring $1,$(stem)),$(addprefix $(stem).,$2),$(stem)))
objects  = $(patsubst %,$(BUILD)/%.o,$(call for_each,.real.,32 64,$(call for_each,.simd.,$(SIMDS),$1)))

SOURCES := $(filter-out src/cli/% src/plot/% src/mpi/% src/backend/cuda/% src/backend/no_cuda.c,$(wildcard src/*/*.c src/*/*/*.c))
SOURCES := $(filter-out src/fit/$(if $(CMINPACK),no_cminpack,descend).c,$(SOURCES))
INCLUDES  += $(patsubst -I%,-isystem %,$(filter -I%,$(CMINPACK)))
LIBRARIES += $(filter-out -I%,$(CMINPACK))
ifeq ($(NVCC),)
SOURCES += src/backend/no_cuda.c
else
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
# conda keeps the headers and the libraries under targets/, to which NVIDIA's own layout has links.
CUDA_ROOT := $(if $(wildcard $(CUDA_ROOT)/include/cuda.h),$(CUDA_ROOT),$(firstword $(wildcard $(CUDA_ROOT)/targets/*) $(CUDA_ROOT)))
CUDA_LIB  := $(firstword $(wildcard $(CUDA_ROOT)/lib64 $(CUDA_ROOT)/lib))
# The kernels take longest to compile, so they start first.
SOURCES   := $(wildcard src/backend/cuda/*.cu src/backend/cuda/*.c) $(SOURCES)
INCLUDES  += $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_ROOT)/include)) \
             -DWITH_CUDA -DCUDA_LIBRARY_FOLDER='"$(CUDA_LIB)"' -DKERNEL_HEADERS='"$(BUILD)/kernel_headers"'
LIBRARIES += -L$(CUDA_LIB) -lcudart_static -lrt -lstdc++
endif

# Libraries outside the system's folders, as in conda, must be found by the installed program too.
run_paths = $(patsubst -L%,-Wl$(,)-rpath$(,)%,$(filter-out -L/usr/lib% -L/lib% -L$(CUDA_LIB),$(filter -L/%,$1)))

# The kernels need sm_70, for __grid_constant__, and nvcc 12's own lists begin before that.
GENERATIONS = $(shell $(NVCC) --list-gpu-code | sed 's/sm_//' | sort -nu | \
                      awk '$$1 >= 70 && ("$(CUDA_ARCH)" == "all" || !seen[int($$1 / 10)]++)')
GPU_CODE    = $(if $(filter all all-major,$(CUDA_ARCH)),$(foreach n,$(GENERATIONS),-gencode=arch=compute_$n$(,)code=sm_$n) \
              $(foreach n,$(lastword $(GENERATIONS)),-gencode=arch=compute_$n$(,)code=compute_$n),-arch=$(CUDA_ARCH))

COMPILE      = $(CC) -std=c11 -fopenmp -pthread $(INCLUDES) $(WARNINGS) $(SHAREABLE) $(CPPFLAGS) $(CFLAGS) $(if $(filter -O3,$(CFLAGS)),$(TUNING)) $(EXACT) -MMD -MP
COMPILE_CUDA = $(NVCC) -std=c++17 -O3 --fmad=false $(GPU_CODE) --threads 0 -Iinclude -Isrc -Itests \
               $(addprefix -Xcompiler=,$(SHAREABLE)) $(if $(WERROR),-Werror all-warnings -Xcompiler=-Wall$(,)-Wextra$(,)-Werror) -MMD -MP -MF $(@:.o=.d)
LINK         = $(CC) -fopenmp -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) $(call run_paths,$(LDFLAGS) $(LIBRARIES))
PLUGIN       = -std=c11 -D_GNU_SOURCE -Isrc $(WARNINGS) $(SHAREABLE) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared $(filter %.c,$^) -o $@
,           := ,

# Prints one short line in place of the command, unless V=1.
quietly = @mkdir -p $(@D) && $(if $(V),set -x,echo '  $1 $(@:$(BUILD)/%=%)') &&

.PHONY: all run help clean
.DELETE_ON_ERROR:
.PRECIOUS: $(BUILD)/%.c.o

PLUGINS := $(if $(MPICC),$(BUILD)/diff1d-MPI.so) $(if $(CAIRO),$(BUILD)/diff1d-cairo.so)

all: $(BUILD)/diff1d $(PLUGINS) $(BUILD)/libdiff1d.a $(BUILD)/libdiff1d.so ## Build the program and the libraries

run: ## Install what is missing, build, then solve and draw two examples
	@scripts/install-packages build
	@$(SUBMAKE) all
	@scripts/first-run $(BUILD)/diff1d

include packaging/install.mk tests/tests.mk

clean: ## Remove the build
	rm -rf $(BUILD)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile packaging/install.mk tests/tests.mk | expand -t 16
	@echo
	@echo 'NO_INSTALL=1    never install packages, only list them'
	@echo 'NVCC=           build without CUDA; or name the nvcc to use'
	@echo 'MPICC=          build without MPI; or name the mpicc to use'
	@echo 'CAIRO=          build without cairo, and so without pictures'
	@echo 'CMINPACK=       build without cminpack, and so without fits; or give its flags'
	@echo 'SUNDIALS=FLAGS  an optimised SUNDIALS for `make bench`, in place of the one from conda-forge'
	@echo 'PREFIX, DESTDIR where to install'
	@echo 'CUDA_ARCH=ARCH  GPU generations to build for, such as sm_90; all-major for a package'
	@echo 'V=1             show the commands'

$(BUILD)/diff1d: $(BUILD)/core.a $(call objects,$(wildcard src/cli/*.c src/plot/*.c)) | $(BUILD)/plugins.flags
	$(call quietly,link) $(LINK)

PLUGIN_FLAGS := $(patsubst %,$(BUILD)/%.flags,c link plugins)
$(BUILD)/diff1d-MPI.so: src/mpi/transport.c src/base/transport.h $(PLUGIN_FLAGS)
	$(call quietly,link) $(MPICC) $(PLUGIN) $(call run_paths,$(LDFLAGS) $(shell $(MPICC) -show 2>/dev/null))

$(BUILD)/diff1d-cairo.so: $(wildcard src/plot/cairo/*) src/plot/figure.h $(PLUGIN_FLAGS)
	$(call quietly,link) $(CC) $(PLUGIN) $(shell pkg-config --cflags --libs $(CAIRO)) -lm \
	    $(call run_paths,$(LDFLAGS) $(shell pkg-config --libs $(CAIRO)))

# All of the solver, with nothing hidden, for the program and the tests.
$(BUILD)/core.a: $(call objects,$(SOURCES)) $(BUILD)/c.flags $(BUILD)/link.flags
	$(call quietly,ar  ) rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

# $1 is the source's extension, $2 the object's, $3 the command, and $4 the record of its flags.
define rule
$$(BUILD)/%.$1$2: %.$1 $$(BUILD)/$4.flags
	$$(call quietly,cc  ) $3 -c $$< -o $$@
endef
$(eval $(call rule,c,.o,$$(COMPILE),c))
$(eval $(call rule,cu,.o,$$(COMPILE_CUDA),cuda))
$(foreach bits,32 64, \
    $(eval $(call rule,c,.$(bits).o,$$(COMPILE) -DREAL_BITS=$(bits),c)) \
    $(eval $(call rule,cu,.$(bits).o,$$(COMPILE_CUDA) -DREAL_BITS=$(bits),cuda)) \
    $(foreach simd,$(SIMDS), \
        $(eval $(call rule,c,.$(simd).$(bits).o,$$(COMPILE) -DREAL_BITS=$(bits) -DSIMD=$(simd) $(SIMD_$(simd)),c))))
$(foreach simd,$(SIMDS),$(eval $(call rule,c,.$(simd).o,$$(COMPILE) -DSIMD=$(simd) $(SIMD_$(simd)),c)))

# The implicit solver is vectorised by hand. Of -O3 it gains only from peeling and unswitching loops,
# and the rest would slow its build. SLP vectorisation is off, since it makes the solver a little slower.
$(BUILD)/src/backend/cpu/implicit.simd.c.%.o: TUNING := -O2 -fpeel-loops -funswitch-loops -fno-tree-slp-vectorize
$(BUILD)/src/backend/reference/%.o: TUNING := -O1

# These embed the examples, and the kernels' headers for compilation at run time.
$(BUILD)/src/cli/example.c.o: $(wildcard configs/*)
$(BUILD)/src/backend/cuda/compile.c.o: $(BUILD)/kernel_headers
$(BUILD)/kernel_headers: src/base/portable.h src/base/span.h src/formula/operations.h $(wildcard src/formula/enclos*.h) \
                         src/backend/cuda/launch.h $(wildcard src/backend/cuda/*.cuh src/numerics/*.*h src/numerics/*/*)
	$(call quietly,join) for path in $(sort $(^:src/%=%)); do printf '%s\0' $$path; cat src/$$path; printf '\0'; done > $@

# Changing a switch rebuilds what it affects. What may no longer be wanted at all is removed.
FLAGS_c        = $(CC) $(CPPFLAGS) $(CFLAGS) $(WERROR) $(NVCC) $(CMINPACK) $(UNUSED_SIMDS) $(filter /%,$(INCLUDES))
FLAGS_link     = $(LDFLAGS) $(LIBRARIES)
FLAGS_cuda     = $(NVCC) $(CUDA_ARCH) $(WERROR)
FLAGS_plugins  = $(MPICC) $(CAIRO)
STALE_plugins  = $(BUILD)/diff1d-*.so
FLAGS_sundials = $(SUNDIALS)
STALE_sundials = $(BUILD)/cvode_peer
$(patsubst %,$(BUILD)/%.flags,c link cuda plugins sundials): $(BUILD)/%.flags: FORCE
	@mkdir -p $(@D) && echo '$(FLAGS_$*)' | cmp -s - $@ || { echo '$(FLAGS_$*)' > $@; rm -f $(STALE_$*); }
FORCE:
.PHONY: FORCE

-include $(shell find $(BUILD)/src $(BUILD)/tests -name '*.d' 2>/dev/null)
