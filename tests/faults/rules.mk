# The table of faults. Its mutants take long to try, so `make test` only checks that it is current.
.PHONY: test-mutants test-gpu-faults
test-mutants: setup-tools
	+@$(SUBMAKE) $(TEST_PROGRAMS) $(SOAK_NEEDS)
	CUDA_INCLUDE='$(abspath $(CUDA_INCLUDE))' $(call long_pytest,$(VENV)/bin/python) -n $(JOBS) \
		tests/faults/mutants.py

test-gpu-faults:
	@$(MAKE) test-gpu GPU_PYTEST_ARGS='--only-faults $(subst ','\'',$(GPU_PYTEST_ARGS))'
