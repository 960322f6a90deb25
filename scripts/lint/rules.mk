# The linters. They cover the tests and scripts as well as the product.
CLANG_FORMAT ?= $(or $(shell command -v clang-format-14),clang-format)
CLANG_TIDY ?= $(or $(shell command -v clang-tidy-14),clang-tidy)

LINT_FILES := $(sort $(shell find preload collector trace scripts tests -type f))
LINT_C_FAMILY := $(filter %.c %.h %.cc %.cpp %.cu %.cuh,$(LINT_FILES))
LINT_TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cc %.cpp,$(LINT_FILES)))
LINT_TIDY_INPUTS := .clang-tidy $(filter %.h %.clang-tidy,$(LINT_FILES))
LINT_PYTHON := $(filter %.py,$(LINT_FILES))
LINT_TYPED_PYTHON := $(filter-out tests/%,$(LINT_PYTHON))

.PHONY: lint linters lint-format lint-tidy lint-ruff lint-mypy lint-layout format
lint: setup-tools
	+@$(SUBMAKE) --keep-going linters

linters: lint-format lint-ruff lint-mypy lint-layout lint-tidy

lint-format:
	$(CLANG_FORMAT) --dry-run --Werror $(LINT_C_FAMILY)

lint-ruff:
	$(VENV)/bin/ruff format --quiet --no-cache --diff $(LINT_PYTHON)
	$(VENV)/bin/ruff check --quiet --no-cache $(LINT_PYTHON)

lint-mypy:
	$(VENV)/bin/mypy --no-error-summary --cache-dir $(BUILD)/mypy $(LINT_TYPED_PYTHON)

lint-layout:
	$(VENV)/bin/python scripts/lint/layout.py .

lint-tidy: $(LINT_TIDY_STAMPS)

# Its output is shown only on failure: it always counts the warnings that it hid in system headers.
$(BUILD)/tidy/%.ok: % $(LINT_TIDY_INPUTS)
	@mkdir -p $(@D)
	$(CLANG_TIDY) --quiet $< -- $(WARNINGS) \
		$(if $(filter %.c,$<),$(LANGUAGE_FLAGS),-std=c++17 -I. $(CUDA_FLAGS)) >$@ 2>&1 || \
		{ cat $@; exit 1; }

format: setup-tools
	$(CLANG_FORMAT) -i $(LINT_C_FAMILY)
	$(VENV)/bin/ruff format --quiet --no-cache $(LINT_PYTHON)
