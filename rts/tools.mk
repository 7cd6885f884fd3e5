# librtscope (heap, diag and report) and the rtscope command.

LIBRTSCOPE := $(BUILD)/lib/librtscope.a
LIBRTSCOPE_LIBS := -ldw -lelf -ljansson -lm
# Adding pairs of counters in vector registers only slows the traversals down.
TOOL_CFLAGS = $(ALL_CFLAGS) -mpopcnt -fno-tree-slp-vectorize -Irts -DRTSCOPE_VERSION='"$(VERSION)"'

LIBRARY_SOURCES := $(wildcard rts/heap/*.c rts/diag/*.c rts/report/*.c)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/obj/%.o)
ATTACH_SOURCES := $(wildcard rts/attach/*.c rts/attach/*.S)
ATTACH_OBJECTS := $(addprefix $(BUILD)/obj/,$(addsuffix .o,$(basename $(ATTACH_SOURCES))))

all: $(LIBRTSCOPE) $(if $(wildcard rts/attach/Main.c),$(BUILD)/bin/rtscope)

# Position independent, because gdb loads the same objects as a shared library.
$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_CFLAGS) -fPIC -fno-semantic-interposition -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) -Irts -MMD -MP -c $< -o $@

$(LIBRTSCOPE): $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/bin/rtscope: $(ATTACH_OBJECTS) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -o $@

-include $(LIBRARY_OBJECTS:.o=.d) $(ATTACH_OBJECTS:.o=.d)
