# rtscope. Each part keeps its rules in a .mk file beside its sources.
#
#   make [BUILD=dir] [SANITIZE=address,undefined]    build; installs nothing
#   make setup                                       install the Debian packages
#   make demo | test | lint | bench                  see docs/development.md

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
SANITIZE ?=

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
    -fno-omit-frame-pointer)
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all test test-c lint clean

# The parts add their own prerequisites to these.
all:
test-c:
test: test-c
lint:

include $(wildcard rts/*.mk patches/*.mk gdb/*.mk docs/*.mk tests/*.mk)

clean:
	rm -rf $(BUILD)
