# The linters, over every file that git knows. The runtime is checked before and after its patches.

tracked = $(shell git ls-files --cached --others --exclude-standard $1)
SHELL_SCRIPTS = $(shell git grep -lE '^\#!/bin/(ba)?sh' -- ':!*.md') $(call tracked,'*.bash')
PYTHON_SCRIPTS = $(shell git grep -lE '^\#!.*python3' -- ':!*.md' ':!*.py')
PYTHON_SOURCES = $(call tracked,'*.py' ':!tests/e2e' ':!tests/aarch64')

TIDY = xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- -std=gnu11 -D_GNU_SOURCE -Irts \
    -DRTSCOPE_VERSION='"$(VERSION)"' -DSTGRUN_VERSION='"$(VERSION)"' $(STATIC_DEFINES) \
    -isystem "$$(dirname "$$(find "$$(ghc --print-libdir)/" -name HsFFI.h | head -1)")"
# These include GHC's own Rts.h; the others mean ours.
GHC_C := tests/layouts tests/programs

.PHONY: lint lint-format lint-tidy lint-python lint-shell lint-layers
lint: lint-layers lint-format lint-python lint-shell lint-tidy

lint-format: $(PATCHED_OUT)/libstgrt.a
	@echo clang-format
	@clang-format --dry-run --Werror --style=file:.clang-format $(call tracked,'*.[ch]') \
	    $(PATCHED_SOURCE)/*.[ch]

lint-tidy: $(PATCHED_OUT)/libstgrt.a
	@echo clang-tidy
	@ls rts/runtime/*.c $(call tracked,$(GHC_C:%='%/*.c')) | $(TIDY) -idirafter rts/api
	@ls $(PATCHED_SOURCE)/*.c $(call tracked,'*.c' ':!rts/runtime' ':!patches' $(GHC_C:%=':!%')) \
	    | $(TIDY) -I$(PATCHED_SOURCE) -Itests/runtime -Itests/unit -Itests -Irts/api

lint-python:
	flake8 $(call tracked,'*.py') $(PYTHON_SCRIPTS)
	set -e; for source in $(PYTHON_SCRIPTS) $(PYTHON_SOURCES); do \
	    mypy --strict --ignore-missing-imports --cache-dir=$(BUILD)/mypy $$source; done

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-layers:
	tests/check-layers
