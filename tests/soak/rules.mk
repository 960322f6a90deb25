# Long runs, which `make test` leaves alone.
SOAK_NEEDS = $(BUILD)/libgpushim.so $(BUILD)/gpushim $(BUILD)/scenarios/script \
	$(BUILD)/soak/gpu-memory.so

$(BUILD)/soak/gpu-memory.so: tests/soak/gpu_memory.c tests/scenarios/jobs/check.h \
		$(BUILD)/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(job_link) -shared

.PHONY: build-soak soak soak-gpu
build-soak:
	+@$(SUBMAKE) $(SOAK_NEEDS) sim

soak: setup-tools
	+@$(SUBMAKE) build-soak
	$(call long_pytest,$(VENV)/bin/python) tests/soak

# Like test-gpu, it takes the build as it is.
soak-gpu:
	REAL_GPU=1 $(call long_pytest,$(GPU_PYTHON)) tests/soak/test_soak_gpu.py
