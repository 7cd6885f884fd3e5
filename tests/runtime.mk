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
	TSAN_OPTIONS=halt_on_error=1 setarch -R $(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread test-runtime

.PHONY: test-series-tool
test: test-series-tool
test-series-tool:
	tests/runtime/series-tool-test
