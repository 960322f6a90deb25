# The job links the simulated driver only for its soname, and has no rpath: it needs no toolkit to
# build, and meets the real driver where there is one.
$(BUILD)/demo/job: scripts/demo/job.c $(BUILD)/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) $^ -o $@ -ldl

TEST_PROGRAMS += $(BUILD)/demo/job

.PHONY: demo build-demo
build-demo: $(BUILD)/libgpushim.so $(BUILD)/gpushim $(BUILD)/demo/job $(SIM_LIBRARIES)

demo: setup-build
	@echo "Building gpushim and the demo job"
	+@$(SUBMAKE) build-demo
	@scripts/demo/run.sh '$(BUILD)'
