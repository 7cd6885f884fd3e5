# The AArch64 build and its tests, under qemu on an x86-64 host. BUILD must be inside the checkout,
# which is all that the guest sees.

ARM ?= $(abspath $(BUILD))/arm
ARM_BUILD := $(BUILD)/aarch64
ARM_PANDOC := $(abspath $(BUILD))/conda-aarch64/pandoc-3.12.1/bin/pandoc
GUEST = $(abspath tests/arm-vm) run $(ARM) $(CURDIR)
CROSS_FLAGS = CC=$(ARM)/bin/cc BUILD=$(ARM_BUILD) CFLAGS='-O2 -g -Werror' RUNNER='$(GUEST)'

# These work through millions of objects or days of simulated time, which is slow to emulate.
# `make test-aarch64 SLOW_SUITES=` runs them too.
SLOW_SUITES := Allocation Graph Pacer Query ReportRender Scale Skipping Verdict Work

.PHONY: test-aarch64 aarch64 test-aarch64-c test-aarch64-e2e test-megablocks-32 check-series-aarch64 \
    have-arm-packages
test-aarch64: test-aarch64-e2e test-aarch64-c test-megablocks-32

have-arm-packages:
	$(call require,qemu-system-aarch64:qemu-system-arm qemu-aarch64:qemu-user \
	    aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu arm-linux-gnueabihf-gcc:gcc-arm-linux-gnueabihf)

$(ARM)/installed: | have-arm-packages
	tests/arm-vm install $(ARM)

aarch64: $(ARM)/installed
	$(MAKE) $(CROSS_FLAGS) all static

test-aarch64-c: aarch64
	$(MAKE) $(CROSS_FLAGS) SKIPPED_SUITES='$(SLOW_SUITES)' test-c

check-series-aarch64: aarch64
	$(MAKE) $(CROSS_FLAGS) check-series

# pytest runs on the host, which compiles the programs and reads some of their cores.
test-aarch64-e2e: aarch64 all
	tests/install-conda $(BUILD)/conda-aarch64 linux-aarch64
	[ ! -x $(ARM_PANDOC) ] || export RTSCOPE_ARM_PANDOC=$(ARM_PANDOC); \
	RTSCOPE_BUILD=$(abspath $(BUILD)) RTSCOPE_ARM=$(ARM) RTSCOPE_ARM_BUILD=$(abspath $(ARM_BUILD)) \
	    /usr/bin/python3 -m pytest -q -rsfER tests/aarch64 $(PYTEST_FLAGS)

MBLOCK_32_SOURCES = tests/aarch64/MBlocks32.c tests/runtime/MBlockMapTest.c \
    tests/patched/MBlockTest.c $(PATCHED_SOURCE)/MBlock.c
test-megablocks-32: $(PATCHED_OUT)/libstgrt.a $(ARM)/installed
	@mkdir -p $(BUILD)/tests
	$(ARM)/bin/cc32 -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -Werror -I$(PATCHED_SOURCE) \
	    -Itests/runtime $(MBLOCK_32_SOURCES) -lcmocka -o $(BUILD)/tests/megablocks-32
	$(GUEST) $(BUILD)/tests/megablocks-32
