# Builds the runtime alone, with only libc and pthreads: make [OUT=dir]

OUT ?= build
CFLAGS ?= -O2 -g
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread $(CPPFLAGS) $(CFLAGS)
OBJECTS := $(patsubst %.c,$(OUT)/%.o,$(filter-out Main.c,$(wildcard *.c)))

$(OUT)/stgrun: $(OUT)/Main.o $(OUT)/libstgrt.a $(filter %.a,$(LDLIBS))
	$(CC) -pthread $(LDFLAGS) $^ $(LDLIBS) -o $@

# It depends on the directory so that it drops the object of a file that has been removed.
$(OUT)/libstgrt.a: $(OBJECTS) .
	rm -f $@ && $(AR) rcs $@ $(OBJECTS)

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(if $(LABEL),@echo '  CC    $(LABEL)/$<';)$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# Otherwise GCC packs the machine's registers into vector registers, and unpacks them at every step.
$(OUT)/Interpreter.o: ALL_CFLAGS += -fno-tree-slp-vectorize
$(OUT)/Interpreter.o: Makefile

.PHONY: clean
clean:
	rm -f $(OBJECTS) $(OUT)/Main.o $(OUT)/*.d $(OUT)/libstgrt.a $(OUT)/stgrun

-include $(wildcard $(OBJECTS:.o=.d) $(OUT)/Main.d)
