# The libraries that are installed. Each is one object in which only the functions of its header are
# global, so that no name of ours can clash with one of a user's.

API_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard rts/api/*.c))
PUBLIC_LIBRARIES := $(BUILD)/public/librtscope.a $(BUILD)/public/libstgrt.a

all: $(PUBLIC_LIBRARIES)

# A declaration is a line that starts with a letter and has a parenthesis.
OPEN := (
functions-of = $(shell sed -nE 's/^[A-Za-z][^$(OPEN)]*[ *]([A-Za-z_]+)\$(OPEN).*/\1/p' $1)

define link-public
@mkdir -p $(@D)
$(call brief,LD,$@)$(LD) -r $(addprefix -u ,$(call functions-of,$<)) $(filter-out $<,$^) \
    -o $(@:.a=.o) && $(OBJCOPY) $(addprefix -G ,$(call functions-of,$<)) $(@:.a=.o) && \
    rm -f $@ && $(AR) rcs $@ $(@:.a=.o)
endef

# The other rules' variables may not be set yet where these are read.
.SECONDEXPANSION:
$(BUILD)/public/librtscope.a: rts/api/rtscope.h $(API_OBJECTS) \
    $$(filter-out %/Main.o,$$(ATTACH_OBJECTS)) $$(LIBRTSCOPE)
	$(link-public)

$(BUILD)/public/libstgrt.a: rts/api/Rts.h $$(LIBSTGRT) $$(LIBRTSCOPE)
	$(link-public)

# The examples are built as a user would build them.
all: $(patsubst docs/examples/%.c,$(BUILD)/examples/%,$(wildcard docs/examples/*.c))

$(BUILD)/examples/%: docs/examples/%.c $(PUBLIC_LIBRARIES)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_CFLAGS) -Irts/api $(LDFLAGS) $^ $(LIBRTSCOPE_LIBS) -o $@

-include $(API_OBJECTS:.o=.d)
