# make         builds the shim and the command; installs nothing
# make demo    profiles a small CUDA job, on a simulated GPU if there is no real one
# make test    the linters, then every test that needs no GPU (PYTEST_ARGS='-k glob' picks some)
# make fuzz    libFuzzer on each reader and parser (FUZZ_SECONDS a target); it installs clang
# make lint    the linters alone; `make format` mends what the formatters find
# make install, make uninstall   take PREFIX and DESTDIR (docs/install.md)
# make dist, make wheel          an archive and a wheel for glibc 2.28, in build/dist
# make clean   removes the build folder, with the tools and headers that were fetched into it
# demo, test, lint, format, dist and wheel first install what they lack, and say so. Each folder
# under tests/ and scripts/ adds its own rules, such as `make test-gpu` and `make bench`, in rules.mk.

BUILD ?= build
CFLAGS ?= -O2 -g
CORES ?= $(shell nproc)
# One more, since downloads and many tests mostly wait.
JOBS ?= $(shell expr $(CORES) + 1)
VENV ?= $(BUILD)/venv
SIM_TORCH ?= $(BUILD)/pytorch
PYTHONS ?= $(BUILD)/pythons
GLIBC_ROOT ?= $(BUILD)/sysroot
MAKEFLAGS += --no-print-directory

ifndef CUDA_INCLUDE
CUDA_INCLUDE := $(shell scripts/setup/find-cuda.sh '$(BUILD)')
endif
CUDA_FLAGS := $(addprefix -isystem ,$(CUDA_INCLUDE) \
	$(wildcard $(CUDA_INCLUDE)/../extras/CUPTI/include))

# A sanitised build is these same rules, run again into $(BUILD)/asan or $(BUILD)/tsan.
SANITIZER :=
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZE_tsan := -fsanitize=thread -Wno-tsan

WERROR :=
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes $(WERROR)
LANGUAGE_FLAGS = -std=c11 -D_GNU_SOURCE -I. $(CUDA_FLAGS) $(CPPFLAGS)
ALL_CFLAGS = $(LANGUAGE_FLAGS) -fPIC -fvisibility=hidden -fexceptions -pthread $(WARNINGS) \
	$(CFLAGS) $(SANITIZE_$(SANITIZER))

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))
SHIM_OBJECTS := $(call objects,preload/*.c preload/*.S collector/*.c collector/*/*.c \
	trace/common/*.c $(filter-out trace/format/reader%,$(wildcard trace/format/*.c)))
COMMAND_OBJECTS := $(call objects,trace/*/*.c trace/*/*/*.c)

.DELETE_ON_ERROR:
.PHONY: all
all: $(BUILD)/libgpushim.so $(BUILD)/gpushim

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# Reading is bound by these files' loops over columns.
$(call objects,trace/format/reader_c*.c): ALL_CFLAGS += -ftree-vectorize -funroll-loops

# The compiler does not report what the assembler embeds.
$(call objects,trace/export/tables/parquet_child.c): trace/export/tables/parquet_writer.py

# The report page, with its chart library if that is there. The stamp notices when it comes or goes.
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js
DYGRAPHS_LICENCE ?= /usr/share/doc/libjs-dygraphs/copyright
PAGE_LIBRARY := $(wildcard $(DYGRAPHS) $(DYGRAPHS_LICENCE))
PAGE_STAMP := $(BUILD)/obj/page-library-$(words $(PAGE_LIBRARY))
$(PAGE_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/page-library-* && touch $@
$(BUILD)/obj/page-start.html: $(wildcard trace/export/page/web/*) $(PAGE_LIBRARY) $(PAGE_STAMP)
	trace/export/page/web/assemble.sh $(PAGE_LIBRARY) >$@
$(call objects,trace/export/page/page.c): $(BUILD)/obj/page-start.html
$(call objects,trace/export/page/page.c): ALL_CFLAGS += -Wa,-I$(BUILD)/obj

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

link_shim = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -shared $(filter %.o,$^) -o $@ -static-libgcc \
	-Wl,--version-script=preload/exports.map,--exclude-libs,ALL \
	-Wl,-z,now,-z,nodelete,-Bsymbolic-functions -l:libzstd.a -ldl
$(BUILD)/libgpushim.so: $(SHIM_OBJECTS) preload/exports.map
	$(link_shim)

COMMAND_LIBRARIES := -l:libzstd.a -l:libz.a -l:libsqlite3.a -liberty -ldl -lm
link_command = $(CC) $(ALL_CFLAGS) $(LDFLAGS) $(filter %.o,$^) -o $@ $(COMMAND_LIBRARIES)
$(BUILD)/gpushim: $(COMMAND_OBJECTS)
	$(link_command)

# Only these check: other goals must run from a finished build where no headers are.
ifneq ($(filter all install,$(or $(MAKECMDGOALS),all)),)
$(SHIM_OBJECTS) $(COMMAND_OBJECTS) $(PAGE_STAMP): | check-build
endif

SETUP_WITH = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' LDFLAGS='$(LDFLAGS)' BUILD='$(BUILD)' VENV='$(VENV)' \
	CUDA_INCLUDE='$(CUDA_INCLUDE)' SIM_TORCH='$(SIM_TORCH)' PYTHONS='$(PYTHONS)' \
	GLIBC_ROOT='$(GLIBC_ROOT)'
SETUP = $(SETUP_WITH) scripts/setup/setup.sh
FETCH = $(SETUP_WITH) scripts/setup/fetch.sh
# A make of its own, so that it sees what set-up has just installed.
SUBMAKE = $(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: check-build setup-build setup-tools fetch setup
check-build:
	@$(SETUP) check build
setup-build:
	@$(SETUP) install build
setup-tools:
	@$(SETUP) install test
fetch:
	@$(FETCH) all
setup: setup-tools
	@$(FETCH) all

# A rules.mk adds paths under $(BUILD) to TEST_PROGRAMS, and paths relative to it to the other two.
TEST_PROGRAMS :=
ASAN_PROGRAMS := libgpushim.so gpushim
TSAN_PROGRAMS := libgpushim.so
# So that a rule can name, with $$, a list that a later file adds to.
.SECONDEXPANSION:
-include $(wildcard tests/*/rules.mk scripts/*/rules.mk)

sanitised = $(MAKE) BUILD='$(BUILD)/$(1)' SANITIZER=$(1) CUDA_INCLUDE='$(CUDA_INCLUDE)' \
	CFLAGS='$(CFLAGS) -O1' $(addprefix $(BUILD)/$(1)/,$(2))

.PHONY: build-test build-asan build-tsan
build-test: $(BUILD)/libgpushim.so $(BUILD)/gpushim $(TEST_PROGRAMS) build-asan build-tsan
build-asan:
	+@$(call sanitised,asan,$(ASAN_PROGRAMS))
build-tsan:
	+@$(call sanitised,tsan,$(TSAN_PROGRAMS))

# Sanitiser runtimes before GCC 13 crash at random where the kernel randomises 32 address bits.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: test clean
test: setup-tools
	@echo "Linting, and fetching what the tests run with"
	+@$(SUBMAKE) --keep-going fetch linters
	@echo "Building the product, the test programs and their sanitised variants"
	+@$(SUBMAKE) WERROR=-Werror build-test
	BUILD_DIR=$(abspath $(BUILD)) $(FIXED_ADDRESSES) $(VENV)/bin/python -m pytest -q \
		-n $(JOBS) --dist loadfile \
		--ignore=tests/gpu --count-file=$(BUILD)/test-count $(PYTEST_ARGS)

clean:
	@[ '$(BUILD)' = build ] || [ ! -e '$(BUILD)' ] || [ -d '$(BUILD)/obj/trace' ] || \
		{ echo '$(BUILD) does not look like a build folder, so it is left alone' >&2; exit 1; }
	rm -rf '$(BUILD)'

-include $(shell find '$(BUILD)/obj' -name '*.d' 2>/dev/null)
