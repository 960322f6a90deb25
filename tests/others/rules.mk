# Other people's tests, bare and under the shim. They take minutes, so `make test` leaves them alone.
OTHERS := $(BUILD)/others
OTHERS_PRODUCT := $(BUILD)/libgpushim.so $(BUILD)/gpushim
# `make soak` uses this too.
long_pytest = BUILD_DIR=$(abspath $(BUILD)) $(1) -m pytest -qs -p no:cacheprovider $(PYTEST_ARGS)

$(OTHERS)/starter.so: tests/others/starter.c tests/scenarios/jobs/check.h $(BUILD)/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(job_link) -shared

.PHONY: test-others build-others-gpu test-others-gpu
test-others: setup-tools
	$(if $(CPYTHON),,@$(FETCH) cpython)
	+@$(SUBMAKE) $(OTHERS_PRODUCT) sim $(OTHERS)/starter.so
	$(call long_pytest,$(VENV)/bin/python) tests/others/test_others_cpython.py

build-others-gpu: setup-tools
	@$(FETCH) filecheck
	+@$(SUBMAKE) $(OTHERS_PRODUCT)

# Like test-gpu, it takes the build as it is.
test-others-gpu:
	REAL_GPU=1 $(call long_pytest,$(GPU_PYTHON)) tests/others/test_others_numba.py
