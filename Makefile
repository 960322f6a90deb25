CUDA_INCLUDE ?= /usr/local/cuda/include
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -I. -isystem $(CUDA_INCLUDE) -fPIC -fvisibility=hidden \
	-fexceptions -pthread $(WARNINGS) $(CFLAGS)

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))
SHIM_OBJECTS := $(call objects,preload/*.c preload/*.S collector/*.c trace/common/*.c \
	$(filter-out trace/format/reader%,$(wildcard trace/format/*.c)))
COMMAND_OBJECTS := $(call objects,trace/*/*.c)

.PHONY: all
all: $(BUILD)/libgpushim.so $(BUILD)/gpushim

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libgpushim.so: $(SHIM_OBJECTS) preload/exports.map
	$(CC) $(ALL_CFLAGS) -shared $(SHIM_OBJECTS) -o $@ -static-libgcc \
		-Wl,--version-script=preload/exports.map,--exclude-libs,ALL,-z,now,-z,nodelete,-Bsymbolic-functions \
		-l:libzstd.a -ldl

$(BUILD)/gpushim: $(COMMAND_OBJECTS)
	$(CC) $(ALL_CFLAGS) $^ -o $@ -l:libzstd.a -l:libz.a -liberty -ldl -lm

-include $(wildcard tests/*/rules.mk scripts/*/rules.mk)
-include $(SHIM_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d)
