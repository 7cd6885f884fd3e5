# The speed targets, each beside its baseline. ROWS='pause census' picks some.

$(BUILD)/tests/bench/Phases: $(BUILD)/obj/tests/bench/Phases.o \
    $(filter-out %/Main.o,$(ATTACH_OBJECTS)) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -o $@

.PHONY: bench
bench: all $(BUILD)/tests/bench/Phases
	tests/bench/bench.py --build=$(BUILD) $(ROWS)

-include $(wildcard $(BUILD)/obj/tests/bench/*.d)
