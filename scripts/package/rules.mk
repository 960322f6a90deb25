# Installing, and the packages in $(BUILD)/dist.
PREFIX ?= /usr/local
PYTHON ?= python3
PACKAGE = $(PYTHON) -B -m scripts.package
shell_word = '$(subst ','\'',$(1))'
PLACE = --prefix=$(call shell_word,$(PREFIX)) --destdir=$(call shell_word,$(DESTDIR))

.PHONY: install uninstall
install: all
	@$(PACKAGE) install '$(BUILD)' $(PLACE) --python-dir=$(call shell_word,$(PYTHON_DIR))
uninstall:
	@$(PACKAGE) uninstall $(PLACE)

# The packages hold the very objects that are tested, linked again with glibc 2.28. A function that
# is newer fails that link. The compiler's own folders would come before --sysroot's.
PORTABLE := $(BUILD)/portable
OLD_LIBC = $(GLIBC_ROOT)/lib64/libc-2.28.so
OLD_GLIBC_FLAGS = -B$(GLIBC_ROOT)/usr/lib64 -L$(GLIBC_ROOT)/usr/lib64 -Wl,--sysroot=$(abspath $(GLIBC_ROOT))
OLD_GLIBC_OBJECT := $(call objects,scripts/package/old_glibc.c)
PORTABLE_FLAGS = $(OLD_GLIBC_FLAGS) -Wl,-z,defs,--strip-debug

$(OLD_LIBC):
	@$(FETCH) sysroot

$(PORTABLE)/libgpushim.so: $(SHIM_OBJECTS) $(OLD_GLIBC_OBJECT) preload/exports.map | $(OLD_LIBC)
	@mkdir -p $(@D)
	$(link_shim) $(PORTABLE_FLAGS)

$(PORTABLE)/gpushim: $(COMMAND_OBJECTS) $(OLD_GLIBC_OBJECT) | $(OLD_LIBC)
	@mkdir -p $(@D)
	$(link_command) $(PORTABLE_FLAGS)

VERSION := $(shell sed -n 's/.*define GPUSHIM_VERSION "\(.*\)"/\1/p' trace/common/version.h)
ARCHIVE := $(BUILD)/dist/gpushim-$(VERSION)-linux-x86_64.tar.gz
WHEEL := $(BUILD)/dist/gpushim-$(VERSION)-py3-none-manylinux_2_28_x86_64.whl

$(ARCHIVE) $(WHEEL): $(PORTABLE)/libgpushim.so $(PORTABLE)/gpushim preload/gpushim.h LICENSE \
		README.md $(wildcard docs/* scripts/package/* scripts/python/gpushim/*)
	$(PACKAGE) $(if $(filter %.whl,$@),wheel,archive) $(PORTABLE) $@

.PHONY: dist wheel
dist wheel: setup-build
	+@$(SUBMAKE) $(PACKAGE_FILE)
	@echo $(PACKAGE_FILE)
dist: PACKAGE_FILE = $(ARCHIVE)
wheel: PACKAGE_FILE = $(WHEEL)
# Side by side, their two makes would write the same objects.
wheel: | $(filter dist,$(MAKECMDGOALS))

GPU_TEST_NEEDS += $(WHEEL)

# For the tests: jobs and a simulated stack that glibc 2.28 itself loads and runs.
OLD_JOBS := scenarios/script scenarios/lookups scenarios/plugin-12.so scenarios/plugin-13.so \
	scenarios/owner.so scenarios/libc10_cuda.so sim/libcupti.so.13 sim/libnvidia-ml.so.1
OLD_LOADER = -Wl,--dynamic-linker=$(abspath $(GLIBC_ROOT))/lib64/ld-linux-x86-64.so.2 \
	-Wl,--disable-new-dtags,-rpath,$(abspath $(GLIBC_ROOT))/lib64

.PHONY: build-old-glibc
build-old-glibc: $(OLD_GLIBC_OBJECT) | $(OLD_LIBC)
	+@$(MAKE) BUILD='$(BUILD)/old-glibc' CUDA_INCLUDE='$(CUDA_INCLUDE)' \
		CFLAGS='-O0 $(OLD_GLIBC_FLAGS) $(OLD_LOADER) -Wl,$<' \
		$(addprefix $(BUILD)/old-glibc/,$(OLD_JOBS))

ifneq ($(and $(GLIBC_ROOT),$(wildcard $(OLD_LIBC))),)
TEST_PROGRAMS += $(ARCHIVE) $(WHEEL) build-old-glibc
endif
