# The benchmark. Its programs are plain C, and load the real or the simulated driver at run time.
BENCH_PYTHON ?= python3
BENCH_PARTS ?= launch pause loss memory table detail nccl periodic sampling estimate api \
	instructions reading exports ranks page
BENCH_ARGS ?=

BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,launches pauses replays hot_paths usage \
	libfloor.so libsampler.so libthreads.so)
TEST_PROGRAMS += $(BENCH_PROGRAMS)

BENCH_DRIVER := scripts/bench/native/driver.c scripts/bench/native/driver.h
$(addprefix $(BUILD)/bench/,launches pauses replays hot_paths): $(BUILD)/bench/%: \
		scripts/bench/native/%.c $(BENCH_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(filter %.c,$^) -o $@ -ldl

$(BUILD)/bench/libthreads.so: scripts/bench/native/threads.c $(BENCH_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared $(filter %.c,$^) -o $@ -ldl

$(BUILD)/bench/usage: scripts/bench/native/usage.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< -o $@

$(BUILD)/bench/libsampler.so: $(BENCH_DRIVER)
$(BUILD)/bench/libfloor.so $(BUILD)/bench/libsampler.so: $(BUILD)/bench/lib%.so: \
		scripts/bench/native/%.c $(wildcard scripts/bench/native/cupti_calls.*)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -shared $(filter %.c,$^) -o $@ -ldl

BENCH_NEEDS = $(BUILD)/libgpushim.so $(BUILD)/gpushim $(BENCH_PROGRAMS) $(READING_PROGRAMS) \
	$(BUILD)/scenarios/libc10.so \
	$(SIM_LIBRARIES) $(if $(wildcard $(SIM_TORCH)/installed.txt),$(PYTORCH_STACK))

.PHONY: build-bench bench
build-bench: $$(BENCH_NEEDS)

# As for test-gpu, only what is missing is built, so that a build made elsewhere can be measured.
BENCH_MISSING = $(filter-out $(wildcard $(BENCH_NEEDS)),$(BENCH_NEEDS))
bench:
	$(if $(BENCH_MISSING),@$(MAKE) --no-print-directory $(BENCH_MISSING))
	@echo "Measuring $(BUILD)/ as it is; after a change, run 'make build-bench' first."
	$(BENCH_PYTHON) -u -m scripts.bench --build $(BUILD) $(BENCH_ARGS) $(BENCH_PARTS)
