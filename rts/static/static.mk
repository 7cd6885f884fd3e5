# make static: the rtscope command as one file that needs no other.

STATIC_LOCALE := /usr/lib/locale/C.utf8/LC_CTYPE
terminfo-of = $(shell infocmp -0 -q -Q2 $1 | grep '^b64:')
STATIC_DEFINES = -DLOCALE_FILE='"$(STATIC_LOCALE)"' -DXTERM_TERMINFO='"$(call terminfo-of,xterm)"' \
    -DSCREEN_TERMINFO='"$(call terminfo-of,screen)"'
STATIC_OBJECT := $(BUILD)/obj/rts/static/Builtins.o
STATIC_FLAGS := -static -s -Wl,--wrap=__open_nocancel,--wrap=newterm,--wrap=dlopen

.PHONY: static have-static-packages
static: $(BUILD)/static/rtscope
test-e2e: $(if $(SANITIZE),,static)

have-static-packages: have-build-packages
	$(call require,pkg-config:pkg-config bzlib.h:libbz2-dev infocmp:ncurses-bin)

$(STATIC_OBJECT): TOOL_CFLAGS += $(STATIC_DEFINES)
$(STATIC_OBJECT): $(STATIC_LOCALE) | have-static-packages

$(BUILD)/static/rtscope: $(STATIC_OBJECT) $(ATTACH_OBJECTS) $(EXPLORE_OBJECTS) $(LIBRTSCOPE)
	@mkdir -p $(@D)
	$(call brief,LD,$@)$(CC) $(ALL_LDFLAGS) $(STATIC_FLAGS) $^ \
	    $$(pkg-config --static --libs libdw libelf jansson ncursesw) -lm -o $@
