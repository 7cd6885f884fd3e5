# The gdb scripts and their shared library, laid out under $(BUILD) as they are when installed.

GDB_LIBRARY := $(BUILD)/lib/rtscope/librtscope-gdb.so
GDB_SCRIPTS := $(patsubst %,$(BUILD)/share/rtscope/%,$(wildcard gdb/*.py))
GDB_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard gdb/*.c))
GDB_CORE_OBJECTS := $(patsubst %,$(BUILD)/obj/rts/attach/core/%.o,CoreOpen CoreFiles CoreNote)

all: $(GDB_LIBRARY) $(GDB_SCRIPTS) $(BUILD)/bin/stgrun-gdb.py

$(GDB_LIBRARY): $(GDB_OBJECTS) $(GDB_CORE_OBJECTS) $(LIBRTSCOPE) gdb/exports.map
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) -shared \
	    -Wl,--version-script=gdb/exports.map,--no-undefined \
	    $(filter-out %.map,$^) $(LIBRTSCOPE_LIBS) -o $@

$(BUILD)/share/rtscope/gdb/%.py: gdb/%.py
	$(call brief,COPY,$@)install -D -m 644 $< $@

# gdb auto-loads PROGRAM-gdb.py.
$(BUILD)/bin/stgrun-gdb.py: | $(GDB_SCRIPTS)
	@mkdir -p $(@D)
	$(call brief,COPY,$@)ln -sf ../share/rtscope/gdb/rtscope-gdb.py $@

-include $(GDB_OBJECTS:.o=.d)
