# The patched runtime and stgrun, and the targets that maintain the series.

SERIES_TOOL := BUILD='$(BUILD)' patches/series-tool
PATCHED_TREE := $(abspath $(BUILD))/patched
PATCHED_SOURCE := $(PATCHED_TREE)/rts/runtime
PATCHED_OUT := $(abspath $(BUILD))/runtime/patched
PATCHED_CPPFLAGS = $(RUNTIME_CPPFLAGS) -I$(abspath rts)
LIBSTGRT := $(BUILD)/lib/libstgrt.a

all: $(BUILD)/bin/stgrun $(LIBSTGRT)

$(PATCHED_OUT)/libstgrt.a: FORCE
	$(QUIET)$(SERIES_TOOL) apply $(PATCHED_TREE)
	$(QUIET)$(MAKE) $(RUNTIME_MAKE_FLAGS) -C $(PATCHED_SOURCE) OUT=$(@D) \
	    CPPFLAGS='$(PATCHED_CPPFLAGS)' $(call runtime-label,$(BUILD)/patched/rts/runtime) \
	    $@ $(@D)/Main.o

$(PATCHED_OUT)/Main.o: $(PATCHED_OUT)/libstgrt.a ;

$(LIBSTGRT): $(PATCHED_OUT)/libstgrt.a
	@mkdir -p $(@D)
	$(call brief,COPY,$@)cp $< $@

$(BUILD)/bin/stgrun: $(PATCHED_OUT)/Main.o $(LIBSTGRT) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -o $@

.PHONY: patch-edit patch-refresh patch-abandon check-series
patch-edit:
	@$(SERIES_TOOL) edit '$(PATCH)'

patch-refresh:
	@$(SERIES_TOOL) refresh

patch-abandon:
	@$(SERIES_TOOL) abandon

# The prefixes take turns in one tree, so each build compiles only what its patch touched.
PREFIX_TREE := $(abspath $(BUILD))/prefix
check-series: $(LIBRTSCOPE)
	$(SERIES_TOOL) check
	set -e; for n in $$(seq 0 $$($(SERIES_TOOL) count)); do \
	    echo "== the runtime with $$n patch(es)"; \
	    $(SERIES_TOOL) apply $(PREFIX_TREE) $$n; \
	    $(MAKE) $(RUNTIME_MAKE_FLAGS) -C tests/runtime RUNTIME=$(PREFIX_TREE)/rts/runtime \
	        OUT=$(PREFIX_TREE)/out CFLAGS='$(SANITIZE_FLAGS) -Og -Werror' \
	        CPPFLAGS='-I$(abspath rts)' LDLIBS='$(abspath $<) $(LIBRTSCOPE_LIBS)'; \
	done

# One bug a run, for the tests of -DS, -DZ and the annotations. The second has AddressSanitizer.
PLANTED := $(BUILD)/tests/planted
test-e2e: $(PLANTED) $(PLANTED)-asan

$(PLANTED): tests/patched/planted/Planted.c $(LIBSTGRT) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_CFLAGS) -O0 -I$(PATCHED_SOURCE) -Irts $(LDFLAGS) $^ \
	    $(LIBRTSCOPE_LIBS) -o $@

$(PLANTED)-asan: tests/patched/planted/Planted.c $(LIBSTGRT) $(LIBRTSCOPE)
	$(QUIET)$(MAKE) $(RUNTIME_MAKE_FLAGS) -C $(PATCHED_SOURCE) OUT=$(PATCHED_OUT)-asan \
	    CFLAGS='-g -fsanitize=address' CPPFLAGS='$(PATCHED_CPPFLAGS)' $(PATCHED_OUT)-asan/libstgrt.a
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_CFLAGS) -O0 -fsanitize=address -I$(PATCHED_SOURCE) -Irts \
	    $(LDFLAGS) $< $(PATCHED_OUT)-asan/libstgrt.a $(LIBRTSCOPE) $(LIBRTSCOPE_LIBS) -o $@
