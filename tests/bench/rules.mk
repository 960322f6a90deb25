# What the benchmark's parts `reading` and `ranks` need of the trace format, which scripts/ may
# not include.
READING_PROGRAMS := $(BUILD)/bench/invent $(BUILD)/bench/unpack $(BUILD)/bench/cluster
TEST_PROGRAMS += $(READING_PROGRAMS)

$(BUILD)/bench/invent: $(call objects,tests/bench/invent*.c)
$(BUILD)/bench/cluster: $(call objects,tests/bench/cluster.c tests/bench/invent_native.c)
$(BUILD)/bench/unpack: $(call objects,tests/bench/unpack.c)
$(READING_PROGRAMS): $(call objects,trace/format/*.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -l:libzstd.a -liberty
