# Builds one copy of the runtime and runs the tests against it:
#
#     make [RUNTIME=sources] [OUT=dir] [ONLY='pattern of test names'] [SUITE=patched]

RUNTIME ?= $(abspath ../../rts/runtime)
OUT ?= $(abspath ../../build/runtime/tested)
SUITE ?= runtime
CFLAGS ?= -O2 -g
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread -I$(RUNTIME) -I. $(CPPFLAGS) $(CFLAGS)
OBJECTS := $(patsubst ../%.c,$(OUT)/tests/%.o,$(sort ../runtime/Support.c $(wildcard ../$(SUITE)/*.c)))

.PHONY: run FORCE
run: $(OUT)/$(SUITE)-tests
	$(RUNNER) env STGRUN=$(OUT)/stgrun $< $(if $(ONLY),'$(ONLY)')

$(OUT)/libstgrt.a: FORCE
	$(MAKE) -C $(RUNTIME) OUT=$(OUT)

$(OUT)/$(SUITE)-tests: $(OBJECTS) $(OUT)/libstgrt.a $(filter %.a,$(LDLIBS))
	$(CC) -pthread $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

$(OUT)/tests/%.o: ../%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

-include $(wildcard $(OBJECTS:.o=.d))
