# The tests that need a real GPU. Their programs need nvcc, so `make test` leaves them alone.
NVCC ?= nvcc
# Machine code for Hopper, and PTX that the driver compiles for any other card.
NVCC_TARGETS ?= -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_75,code=compute_75
GPU_PYTHON ?= python3
GPU_TESTS ?= tests/gpu tests/embedding tests/scenarios tests/pytorch tests/packaging tests/timing tests/python
GPU_WORKERS ?= logical
GPU_PYTEST_ARGS ?=
GPU_TRACES ?=

GPU_CUDA_LIB = $(abspath $(dir $(shell command -v $(NVCC)))../lib64)
GPU_NVCC = $(NVCC) -O1 -g -std=c++17 -I. $(NVCC_TARGETS) -Xcompiler -Wall,-Wextra
GPU_JOB_PARTS := $(notdir $(basename $(wildcard tests/gpu/programs/*.cu)))
GPU_PROGRAMS := $(addprefix $(BUILD)/gpu/,driver static-legacy static-per-thread \
	shared-legacy shared-per-thread)
GPU_LOOPS := $(patsubst tests/gpu/loops/%.cu,$(BUILD)/gpu/%,$(wildcard tests/gpu/loops/*.cu))

define GPU_JOB_RULES
$(BUILD)/obj/gpu/$(1)/%.o: tests/gpu/programs/%.cu $(wildcard tests/gpu/programs/*.cuh)
	@mkdir -p $$(@D)
	$$(GPU_NVCC) --default-stream $(1) -c $$< -o $$@

$(BUILD)/gpu/static-$(1) $(BUILD)/gpu/shared-$(1): $(BUILD)/gpu/%-$(1): \
		$(GPU_JOB_PARTS:%=$(BUILD)/obj/gpu/$(1)/%.o)
	@mkdir -p $$(@D)
	$$(GPU_NVCC) -cudart $$* $$^ -o $$@ -Xlinker -rpath,$$(GPU_CUDA_LIB) -ldl -lpthread
endef
$(foreach stream,legacy per-thread,$(eval $(call GPU_JOB_RULES,$(stream))))

$(BUILD)/gpu/driver: tests/gpu/programs/driver.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< -o $@ -L$(GPU_CUDA_LIB)/stubs -lcuda -ldl

$(GPU_LOOPS): $(BUILD)/gpu/%: tests/gpu/loops/%.cu tests/gpu/loops/log.cuh
	@mkdir -p $(@D)
	$(GPU_NVCC) $< -o $@

.PHONY: build-loops
build-loops: $(BUILD)/libgpushim.so $(GPU_LOOPS)

GPU_TEST_NEEDS = $(BUILD)/libgpushim.so $(BUILD)/gpushim $(GPU_PROGRAMS) $(GPU_LOOPS) \
	$(filter $(BUILD)/sim/% $(BUILD)/scenarios/%,$(TEST_PROGRAMS))

.PHONY: build-test-gpu test-gpu
build-test-gpu: $$(GPU_TEST_NEEDS)

# Only what is missing is built: a build carried to the GPU's machine has new file times, and that
# machine may lack the product's headers. `make build-test-gpu` brings a build up to date.
GPU_TEST_MISSING = $(filter-out $(wildcard $(GPU_TEST_NEEDS)),$(GPU_TEST_NEEDS))
test-gpu:
	$(if $(GPU_TEST_MISSING),@$(MAKE) --no-print-directory $(GPU_TEST_MISSING))
	@echo "Testing $(BUILD)/ as it is; after a change, run 'make build-test-gpu' first."
	REAL_GPU=1 BUILD_DIR=$(abspath $(BUILD)) GPU_TRACES=$(GPU_TRACES) PYTHONUNBUFFERED=1 \
		$(GPU_PYTHON) -m pytest $(GPU_TESTS) -m gpu -n $(GPU_WORKERS) --maxschedchunk 1 \
		-q --tb=no -rfEsx -p no:cacheprovider -p tests.gpu.arrangement \
		-p tests.faults.verdicts $(GPU_PYTEST_ARGS)
