# The base runtime and stgrun-base. Every copy of the runtime is built by its own Makefile.

BASE_OUT := $(abspath $(BUILD))/runtime/base
BASE_LIBRARY := $(BASE_OUT)/libstgrt.a
RUNTIME_MAKE_FLAGS = --no-print-directory -s CC='$(CC)' CFLAGS='$(SANITIZE_FLAGS) $(CFLAGS)' \
    LDFLAGS='$(SANITIZE_FLAGS) $(LDFLAGS)'
RUNTIME_CPPFLAGS = $(CPPFLAGS) -DSTGRUN_VERSION=\"$(VERSION)\"

all: $(BUILD)/bin/stgrun-base

.PHONY: FORCE
$(BASE_LIBRARY): FORCE
	$(MAKE) $(RUNTIME_MAKE_FLAGS) -C rts/runtime OUT=$(@D) CPPFLAGS='$(RUNTIME_CPPFLAGS)' \
	    $@ $(@D)/Main.o

$(BASE_OUT)/Main.o: $(BASE_LIBRARY) ;

$(BUILD)/bin/stgrun-base: $(BASE_OUT)/Main.o $(BASE_LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ -o $@
