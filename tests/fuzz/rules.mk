# `make fuzz` gives each target FUZZ_SECONDS, one after the other, on one processor.
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_CC ?= clang
FUZZ := $(BUILD)/fuzz
SANITIZE_fuzz := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

# The command must start no threads, since a refusal jumps back to the target.
FUZZ_PROCESSOR = $(shell sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)
# A refusal frees nothing, so leaks are left to `make test`. A zstd frame may ask for a 2 GiB window.
FUZZ_FLAGS = -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=4096 -close_fd_mask=3 \
	-detect_leaks=0 -entropic=0
FUZZ_ENVIRONMENT := ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=32

.PHONY: fuzz build-fuzz
fuzz: setup-tools
	@FUZZ_CC='$(FUZZ_CC)' $(SETUP) install fuzz
	+@$(SUBMAKE) build-fuzz $(FUZZ)/seeds
	@$(MAKE) --silent --keep-going -j1 $(FUZZ_TARGETS:%=fuzz-%)

build-fuzz:
	+@$(call sanitised,fuzz,$(FUZZ_TARGETS:%=%_fuzz)) CC='$(FUZZ_CC)'

fuzz-%:
	mkdir -p $(FUZZ)/corpus/$* $(FUZZ)/found
	$(FUZZ_ENVIRONMENT) $(FIXED_ADDRESSES) taskset -c $(FUZZ_PROCESSOR) $(FUZZ)/$*_fuzz \
		$(FUZZ_FLAGS) -artifact_prefix=$(FUZZ)/found/$*- $(FUZZ)/corpus/$* $(FUZZ)/seeds/$* \
		2>$(FUZZ)/$*.log || { tail -n 60 $(FUZZ)/$*.log; exit 1; }
	echo "$*: nothing found; $$(grep '^Done' $(FUZZ)/$*.log)"

$(FUZZ)/seeds: tests/fuzz/seeds.py | $(BUILD)/gpushim $(BUILD)/bench/cluster \
		$(filter $(BUILD)/command/%,$(TEST_PROGRAMS))
	BUILD_DIR=$(abspath $(BUILD)) $(VENV)/bin/python $< $@
	touch $@

ifeq ($(SANITIZER),fuzz)
FUZZ_SHARED := $(call objects,tests/fuzz/command.c) $(COMMAND_OBJECTS)
# Following comparisons helps only with the words of parsers, and is slow.
$(filter-out $(call objects,trace/common/*.c trace/import/*.c trace/import/*/*.c),\
	$(COMMAND_OBJECTS)): \
	ALL_CFLAGS += -fno-sanitize-coverage=trace-cmp
$(call objects,trace/cli/main.c): ALL_CFLAGS += -Dmain=command_main
$(patsubst %,$(BUILD)/%_fuzz,chunks trace json sqlite): $(call objects,tests/fuzz/mutation.c)
$(BUILD)/chunks_fuzz $(BUILD)/trace_fuzz: $(call objects,tests/fuzz/trace_mutator.c)
$(FUZZ_TARGETS:%=$(BUILD)/%_fuzz): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_SHARED)
	$(link_command) -fsanitize=fuzzer -Wl,--wrap=_exit,--wrap=demangle_stop
endif
