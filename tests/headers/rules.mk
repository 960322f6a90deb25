# The product against other releases of NVIDIA's headers. They come in large wheels, so `make test`
# leaves them alone.
.PHONY: test-headers
test-headers: setup-tools
	@$(FETCH) headers
	+@$(SUBMAKE) $(BUILD)/gpushim $(BUILD)/command/maker build-asan ASAN_PROGRAMS=gpushim
	$(call long_pytest,$(VENV)/bin/python) $(wildcard tests/headers/test_*.py)
