# The runtime's tests, against the base and the patched runtime. ONLY='*Deadlock*' picks some.

RUNTIME_TESTS = $(MAKE) $(RUNTIME_MAKE_FLAGS) -C tests/runtime

.PHONY: test-runtime test-runtime-base test-runtime-patched test-patches test-tsan
test-c: test-runtime
test-runtime: test-runtime-base test-runtime-patched test-patches

test-runtime-base: $(BASE_LIBRARY)
	+$(RUNTIME_TESTS) RUNTIME=$(abspath rts/runtime) OUT=$(BASE_OUT) CPPFLAGS='$(RUNTIME_CPPFLAGS)'

PATCHED_TESTS = $(RUNTIME_TESTS) RUNTIME=$(PATCHED_SOURCE) OUT=$(PATCHED_OUT) \
    CPPFLAGS='$(PATCHED_CPPFLAGS)' LDLIBS='$(abspath $(LIBRTSCOPE)) $(LIBRTSCOPE_LIBS)'

test-runtime-patched: $(PATCHED_OUT)/libstgrt.a $(LIBRTSCOPE)
	+$(PATCHED_TESTS)

# What the patches add. The two suites share a build folder, so they take turns.
test-patches: $(PATCHED_OUT)/libstgrt.a $(LIBRTSCOPE) \
    | $(if $(filter test-patches,$(MAKECMDGOALS)),,test-runtime-patched)
	+$(PATCHED_TESTS) SUITE=patched

# The runtime's tests once more, with every collection checked and dead memory poisoned.
.PHONY: test-runtime-checked
test: test-runtime-checked
test-runtime-checked: $(PATCHED_OUT)/libstgrt.a $(LIBRTSCOPE) \
    | $(if $(filter test-runtime-checked,$(MAKECMDGOALS)),,test-patches)
	+TEST_RTS_FLAG=-DSZ $(PATCHED_TESTS)

# The ThreadSanitizer of GCC 12 cannot start under the address randomisation of recent kernels.
test-tsan:
	TSAN_OPTIONS=halt_on_error=1 setarch -R $(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread \
	    test-runtime test-races

# The tracer beside the analyst: in each way to take a sample, with each watcher, and with renewals.
RACE_TESTS := test_in_place.py::test_a_page_gets_its_dominator_tree \
    test_in_place.py::test_a_program_whose_major_gcs_spoil_each_sample_is_held_for_one \
    test_attach.py::test_a_busy_process_is_sampled_for_a_duration \
    test_harmless.py::test_the_output_is_unchanged test_blackholes.py \
    test_versions.py::test_untested_version_finds_the_layout_that_fits \
    'test_writers.py::test_the_line_that_adds[tvar]'
.PHONY: test-races
test-races: $(BUILD)/bin/rtscope
	rm -f $(BUILD)/race.*
	cd tests/e2e && RTSCOPE_BUILD=$(abspath $(BUILD)) TSAN_OPTIONS=log_path=$(abspath $(BUILD))/race \
	    /usr/bin/python3 -m pytest -q $(RACE_TESTS)
	! cat $(BUILD)/race.* 2>/dev/null

.PHONY: test-series-tool
test: test-series-tool
test-series-tool:
	tests/runtime/series-tool-test
