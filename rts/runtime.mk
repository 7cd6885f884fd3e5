# The base runtime and stgrun-base. Every copy of the runtime is built by its own Makefile.

BASE_OUT := $(abspath $(BUILD))/runtime/base
BASE_LIBRARY := $(BASE_OUT)/libstgrt.a
RUNTIME_MAKE_FLAGS = --no-print-directory $(if $(VERBOSE),,-s) CC='$(CC)' RUNNER='$(RUNNER)' \
    CFLAGS='$(SANITIZE_FLAGS) $(CFLAGS)' LDFLAGS='$(SANITIZE_FLAGS) $(LDFLAGS)'
# The runtime's Makefile prints a short line for each file if it is told where they are.
runtime-label = $(if $(VERBOSE)$(SILENT),,LABEL=$1)
RUNTIME_CPPFLAGS = $(CPPFLAGS) -DSTGRUN_VERSION=\"$(VERSION)\"

all: $(BUILD)/bin/stgrun-base

.PHONY: FORCE
$(BASE_LIBRARY): FORCE
	$(QUIET)$(MAKE) $(RUNTIME_MAKE_FLAGS) -C rts/runtime OUT=$(@D) CPPFLAGS='$(RUNTIME_CPPFLAGS)' \
	    $(call runtime-label,rts/runtime) $@ $(@D)/Main.o

$(BASE_OUT)/Main.o: $(BASE_LIBRARY) ;

$(BUILD)/bin/stgrun-base: $(BASE_OUT)/Main.o $(BASE_LIBRARY)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ -o $@
