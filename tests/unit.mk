# cmocka suites for heap, diag, report and attach. Each tests/unit/*Test.c is one program; the
# other C files there are support code that any of them may use.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/*Test.c))
UNIT_SUPPORT := $(filter-out %Test.c,$(wildcard tests/unit/*.c))
UNIT_SUPPORT_LIBRARY := $(BUILD)/tests/unit/libsupport.a

$(UNIT_SUPPORT_LIBRARY): $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) \
    $(filter-out %/Main.o,$(ATTACH_OBJECTS))
	@mkdir -p $(@D)
	$(call brief,AR,$@)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/unit/%Test: $(BUILD)/obj/tests/unit/%Test.o $(UNIT_SUPPORT_LIBRARY) $(LIBRTSCOPE)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $(UNIT_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -lcmocka -o $@

# WorkTest counts basic blocks, in a copy of heap and diag that reports each one.
COUNTED_OBJECTS := $(patsubst %.c,$(BUILD)/counted/%.o,$(filter-out rts/report/%,$(LIBRARY_SOURCES)))

$(BUILD)/counted/%.o: %.c
	@mkdir -p $(@D)
	$(call brief,CC,$<)$(CC) $(filter-out -fsanitize=%,$(TOOL_CFLAGS)) -Og -g0 \
	    -fsanitize-coverage=trace-pc -MMD -MP -c $< -o $@

$(BUILD)/tests/unit/WorkTest: $(BUILD)/obj/tests/unit/WorkTest.o $(UNIT_SUPPORT_LIBRARY) \
    $(COUNTED_OBJECTS)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -lcmocka -o $@

$(BUILD)/tests/unit/AllocationTest: UNIT_LDFLAGS = \
    $(foreach name,malloc calloc realloc reallocarray free mmap munmap time,-Wl,--wrap=$(name))

.PHONY: test-unit test-core-allocation test-sanitized test-e2e
test-c: test-unit
test-unit: $(filter-out $(SKIPPED_SUITES:%=$(BUILD)/tests/unit/%Test),$(UNIT_TESTS))
	set -e; for suite in $^; do $(RUNNER) $$suite; done

# The same for the search for GHC's structures, on the core that seeds the fuzzers.
test: test-core-allocation
test-core-allocation: $(BUILD)/tests/unit/AllocationTest $(FUZZ_SEEDS)/subject.core
	$^

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=address,undefined CFLAGS='-O1 -g' test-c

# End-to-end tests drive the built commands. PYTEST_FLAGS='-k attach' picks some.
test: test-e2e
test-e2e: all $(BUILD)/prometheus
	RTSCOPE_BUILD=$(abspath $(BUILD)) /usr/bin/python3 -m pytest -q -rsfER tests/e2e $(PYTEST_FLAGS)

# Debian's promtool and node_exporter are only unpacked: installed, they would start two servers.
$(BUILD)/prometheus:
	rm -rf $@.partial && mkdir -p $@.partial
	cd $@.partial && apt-get download -q prometheus prometheus-node-exporter && \
	    for package in *.deb; do dpkg-deb -x "$$package" . && rm "$$package" || exit; done
	mv $@.partial $@

-include $(wildcard $(BUILD)/obj/tests/unit/*.d) $(COUNTED_OBJECTS:.o=.d)
