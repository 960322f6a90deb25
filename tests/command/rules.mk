TEST_PROGRAMS += $(BUILD)/command/maker

$(BUILD)/command/maker: $(BUILD)/obj/tests/command/maker.o $(call objects,trace/format/*.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -l:libzstd.a
