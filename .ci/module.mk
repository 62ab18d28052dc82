# `make lint` is what CI checks; `make format` rewrites the files instead. FILES narrows both.
FILES ?= $(shell git ls-files --cached --others --exclude-standard 2>/dev/null)
C_FILES = $(filter %.c %.h,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
TYPED_PYTHON_FILES = $(filter-out tests/%,$(PYTHON_FILES))
SHELL_FILES = $(shell grep -lsE '^.!/(usr/)?bin/(env )?(ba)?sh' /dev/null $(filter-out %.py %.c %.md,$(FILES)))
BLACK := $(PYTHON) -m black --quiet --line-length 100
SHFMT := shfmt --indent 4
# Runs a command on a list of files, unless the list is empty.
on = $(if $(strip $(2)),$(1) $(2))

.PHONY: format lint lint-c lint-python lint-shell lint-layers

format:
	$(call on,clang-format -i,$(C_FILES))
	$(call on,$(BLACK),$(PYTHON_FILES))
	$(call on,$(SHFMT) --write,$(SHELL_FILES))

lint: lint-c lint-python lint-shell lint-layers

lint-c: $(patsubst %,tidy/%,$(filter %.c,$(FILES)))
	$(call on,@clang-format --dry-run --Werror,$(C_FILES))

.SECONDEXPANSION:
tidy/%: % | $$(GENERATED_HEADERS)
	@clang-tidy --quiet $< -- $(EBS_CPPFLAGS) $(TIDY_FLAGS) -std=gnu11 -fno-caret-diagnostics

lint-python:
	$(call on,@$(BLACK) --check --diff,$(PYTHON_FILES))
	$(call on,@$(PYTHON) -m flake8,$(PYTHON_FILES))
	$(call on,$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy,$(TYPED_PYTHON_FILES))

lint-shell:
	$(call on,$(SHFMT) --diff,$(SHELL_FILES))
	$(call on,shellcheck,$(SHELL_FILES))

lint-layers: $(LIBRARY_OBJECTS) $(CLI_OBJECTS)
	@$(PYTHON) .ci/layers.py $(BUILD)/obj
