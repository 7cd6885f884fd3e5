# libFuzzer targets, built by clang under ASan and UBSan. Each tests/fuzz/NAMEFuzz.c is one.
#
#   make test-fuzz                                a short seeded run of each
#   make fuzz [FUZZ_SECONDS=n] [FUZZERS='Stg']    a long run, which keeps its corpus for the next

FUZZERS ?= $(patsubst tests/fuzz/%Fuzz.c,%,$(wildcard tests/fuzz/*Fuzz.c))
FUZZ_SECONDS ?= 600
FUZZ_OUT := $(abspath $(BUILD))/fuzz
FUZZ_SEEDS := $(FUZZ_OUT)/seeds

# The short run counts inputs, not seconds, so that a slow machine tries the same ones.
FUZZ_RUNS_Stg := 20000
FUZZ_RUNS_Flags := 100000
FUZZ_RUNS_Report := 2000
FUZZ_RUNS_Core := 10000
FUZZ_RUNS_Heap := 2000
FUZZ_RUNS_Ghc := 300

# $(call runFuzzer,NAME,CORPUS,FLAGS). An input that fails is left in $(FUZZ_OUT)/faults.
define runFuzzer
	@mkdir -p $(2) $(FUZZ_OUT)/faults
	cd $(FUZZ_SEEDS) && $(FUZZ_OUT)/fuzzers/$(1) $(2) $(1) $(3) -timeout=60 -rss_limit_mb=2048 \
	    -print_final_stats=1 -verbosity=0 -print_funcs=0 -artifact_prefix=$(FUZZ_OUT)/faults/$(1)- \
	    $(addprefix -dict=,$(abspath $(wildcard tests/fuzz/$(1).dict)))

endef

.PHONY: fuzz test-fuzz fuzzers
fuzz: fuzzers
	$(foreach name,$(FUZZERS),$(call runFuzzer,$(name),$(FUZZ_OUT)/corpus/$(name),\
	    -max_total_time=$(FUZZ_SECONDS)))

test-fuzz: fuzzers
	rm -rf $(FUZZ_OUT)/short
	$(foreach name,$(FUZZERS),$(call runFuzzer,$(name),$(FUZZ_OUT)/short/$(name),\
	    -seed=1 -runs=$(FUZZ_RUNS_$(name))))

fuzzers: $(FUZZERS:%=$(FUZZ_SEEDS)/%)
	$(MAKE) BUILD=$(FUZZ_OUT) CC=clang SANITIZE=address,undefined \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' UNTRACED=-fno-sanitize-coverage=trace-cmp \
	    $(FUZZERS:%=$(FUZZ_OUT)/fuzzers/%)

# The rules below, up to the seeds, are for that inner make.
FUZZ_SUPPORT := $(filter-out %Fuzz.c %/Seeds.c,$(wildcard tests/fuzz/*.c))
FUZZ_LIBRARIES = $(BUILD)/tests/unit/libsupport.a $(LIBRTSCOPE)

# No input is compared with anything in heap or diag, so tracing their comparisons only costs time.
$(BUILD)/obj/rts/base/%.o $(BUILD)/obj/rts/heap/%.o \
$(BUILD)/obj/rts/diag/%.o $(BUILD)/obj/tests/unit/%.o: \
    TOOL_CFLAGS += $(UNTRACED)

FUZZ_LINK = $(CC) $(TOOL_CFLAGS) $(LDFLAGS) -fsanitize=fuzzer

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%Fuzz.o $(FUZZ_SUPPORT:%.c=$(BUILD)/obj/%.o) \
    $(FUZZ_LIBRARIES)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(FUZZ_LINK) $^ $(LIBRTSCOPE_LIBS) -o $@

$(BUILD)/fuzzers/Stg $(BUILD)/fuzzers/Flags: $(BUILD)/fuzzers/%: tests/fuzz/%Fuzz.c $(LIBSTGRT) \
    $(FUZZ_LIBRARIES)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(FUZZ_LINK) -I$(PATCHED_SOURCE) $^ $(LIBRTSCOPE_LIBS) -o $@

-include $(wildcard $(BUILD)/obj/tests/fuzz/*.d)

# Seeds. The targets run in this folder, where they find the files that their inputs refer to.
$(FUZZ_SEEDS)/Stg: $(wildcard docs/examples/*.stg)
	mkdir -p $@ && cp $^ $@ && touch $@

$(FUZZ_SEEDS)/Flags: tests/fuzz/flags.txt
	mkdir -p $@ && split --lines=1 $< $@/ && touch $@

$(FUZZ_SEEDS)/subject: tests/fuzz/Subject.hs
	@mkdir -p $(@D)
	$(call brief,GHC,$<)ghc -v0 -g1 -outputdir $@.objects $< -o $@

$(FUZZ_SEEDS)/subject.core: $(FUZZ_SEEDS)/subject | $(BUILD)/bin/rtscope
	cd $(@D) && $(abspath $|) run -i0 --save=$@ --leak-report=subject.txt ./subject

$(FUZZ_SEEDS)/Report: $(FUZZ_SEEDS)/subject $(FUZZ_SEEDS)/subject.core $(BUILD)/bin/rtscope
	mkdir -p $@ && touch $@
	cd $(@D) && $(abspath $(BUILD))/bin/rtscope core subject.core --json=$@/core.json \
	    --leak-report=subject.txt
	cd $(@D) && $(abspath $(BUILD))/bin/rtscope run -i0 -hr --fragmentation --blackholes --sanity \
	    --thunk-graph=subject.dot --json=$@/run.json --leak-report=subject.txt ./subject

$(FUZZ_SEEDS)/Core: $(BUILD)/tests/fuzz/seeds
	mkdir -p $@ && cd $(@D) && $(abspath $<) && touch $@

# The inputs of these two are lists of damage to do, and any bytes are such a list.
$(FUZZ_SEEDS)/Ghc: $(FUZZ_SEEDS)/subject.core
$(FUZZ_SEEDS)/Ghc $(FUZZ_SEEDS)/Heap:
	mkdir -p $@ && printf '%064d' 0 > $@/start && touch $@

$(BUILD)/tests/fuzz/seeds: $(BUILD)/obj/tests/fuzz/Seeds.o $(FUZZ_LIBRARIES)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -o $@
