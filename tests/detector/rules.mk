ASAN_PROGRAMS += detector/feed

$(BUILD)/detector/feed: $(call objects,tests/detector/feed.c trace/common/*.c)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@
