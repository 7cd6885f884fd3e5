# librtscope (base, heap, diag and report) and the rtscope command.

LIBRTSCOPE := $(BUILD)/lib/librtscope.a
LIBRTSCOPE_LIBS := -ldw -lelf -ljansson -lm
# Skylake and its heirs decode a jump slowly if it crosses a 32-byte line. That costs the traversals
# a fifth. Clang takes the option itself, and gcc hands it to the assembler.
TO_ASSEMBLER := -Wa,
ALIGNED_JUMPS := $(if $(findstring clang,$(shell $(CC) --version)),,$(TO_ASSEMBLER))
ALIGNED_JUMPS := $(ALIGNED_JUMPS)-mbranches-within-32B-boundaries
MACHINE_CFLAGS_x86_64 := -mpopcnt $(ALIGNED_JUMPS)
# Adding pairs of counters in vector registers only slows the traversals down.
TOOL_CFLAGS = $(ALL_CFLAGS) $(MACHINE_CFLAGS_$(MACHINE)) -fno-tree-slp-vectorize -Irts \
    -DRTSCOPE_VERSION='"$(VERSION)"'
# Otherwise marking's speed varies by a fifth with where the linker happens to put its loop.
$(BUILD)/obj/rts/diag/graph/MarkLoop.o: TOOL_CFLAGS += -falign-functions=64 -falign-loops=32

LIBRARY_SOURCES := $(wildcard $(foreach part,base heap diag report,rts/$(part)/*.c rts/$(part)/*/*.c))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
STUBS_x86_64 := rts/attach/process/StubsX86_64.S
STUBS_aarch64 := rts/attach/process/StubsAArch64.S
ATTACH_SOURCES := $(wildcard rts/attach/*.c rts/attach/*/*.c $(STUBS_$(MACHINE)))
ATTACH_OBJECTS := $(addprefix $(BUILD)/obj/,$(addsuffix .o,$(basename $(ATTACH_SOURCES))))

# The browser, and so ncurses, goes into the command alone.
EXPLORE_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard rts/explore/*.c))

all: $(LIBRTSCOPE) $(BUILD)/bin/rtscope

# Position independent, because gdb loads the same objects as a shared library.
$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call brief,CC,$<)$(CC) $(TOOL_CFLAGS) -fPIC -fno-semantic-interposition -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(call brief,CC,$<)$(CC) -Irts -MMD -MP -c $< -o $@

$(LIBRTSCOPE): $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,AR,$@)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/bin/rtscope: $(ATTACH_OBJECTS) $(EXPLORE_OBJECTS) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -lncursesw -ltinfo -o $@

-include $(LIBRARY_OBJECTS:.o=.d) $(ATTACH_OBJECTS:.o=.d) $(EXPLORE_OBJECTS:.o=.d)
