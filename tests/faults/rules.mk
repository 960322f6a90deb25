# The table of faults. Its mutants take long to try, so `make test` only checks that it is current.
.PHONY: test-mutants test-mutants-gpu test-gpu-faults
test-mutants: setup-tools
	+@$(SUBMAKE) $(TEST_PROGRAMS) $(SOAK_NEEDS)
	CUDA_INCLUDE='$(abspath $(CUDA_INCLUDE))' $(call long_pytest,$(VENV)/bin/python) -n $(JOBS) \
		tests/faults/mutants.py

# Like test-gpu, it takes the build as it is, with the mutants that test-mutants left in it.
test-mutants-gpu:
	REAL_GPU=1 $(call long_pytest,$(GPU_PYTHON)) tests/faults/mutants.py

test-gpu-faults:
	@$(MAKE) test-gpu GPU_PYTEST_ARGS='--only-faults $(subst ','\'',$(GPU_PYTEST_ARGS))'
