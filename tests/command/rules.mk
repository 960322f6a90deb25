TEST_PROGRAMS += $(BUILD)/command/maker

$(BUILD)/command/maker: $(BUILD)/obj/tests/command/maker.o $(call objects,trace/format/*.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -l:libzstd.a

TEST_PROGRAMS += $(BUILD)/command/month

$(BUILD)/command/month: $(call objects,tests/command/month.c collector/output/history.c trace/format/*.c \
		trace/common/tally.c trace/common/outliers.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -l:libzstd.a

TEST_PROGRAMS += $(BUILD)/command/occupancy

$(BUILD)/command/occupancy: $(BUILD)/obj/tests/command/occupancy.o
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@

TEST_PROGRAMS += $(BUILD)/command/libclock.so

$(BUILD)/command/libclock.so: $(BUILD)/obj/tests/command/clock.o
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -shared $^ -o $@

TEST_PROGRAMS += $(BUILD)/command/collectives

$(BUILD)/command/collectives: $(BUILD)/obj/tests/command/collectives.o \
		$(filter-out %/cli/main.o,$(COMMAND_OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ $(COMMAND_LIBRARIES)
