# rtscope. Each part keeps its rules in a .mk file beside its sources.
#
#   make [BUILD=dir] [SANITIZE=address,undefined]    build; installs nothing
#   make CC=CROSS_COMPILER BUILD=dir                 the same for another machine
#   make V=1                                         the same, printing each command whole
#   make setup [GOAL...]                             install the Debian packages that the goals need
#   make demo | test | lint | bench | install        see docs/testing.md and docs/install.md
#   make static                                      build/static/rtscope, which needs no other file

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
SANITIZE ?=
# Goes before each C suite's command, for a build that this machine cannot run.
RUNNER ?=

# The compiler says which machine the build is for, and which binutils go with it. `make setup` may
# come before there is one.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
binutil = $(shell $(CC) -print-prog-name=$1)
LD = $(call binutil,ld)
OBJCOPY = $(call binutil,objcopy)
STRIP = $(call binutil,strip)

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
    -fno-omit-frame-pointer)
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -pthread $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

# A recipe that begins with $(call brief,CC,FILE) prints those two words in place of its command.
VERBOSE := $(filter 1,$(V))
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
QUIET := $(if $(VERBOSE),,@)
brief = $(if $(VERBOSE)$(SILENT),,@printf '  %-5s %s\n' $1 '$2';)

BUILD_PACKAGES := gcc libc6-dev patch libdw-dev libelf-dev libjansson-dev libncurses-dev valgrind
STATIC_PACKAGES := pkg-config libbz2-dev ncurses-bin
DEMO_PACKAGES := ghc
TEST_PACKAGES := ghc-prof libcmocka-dev python3-pytest gdb quilt git strace procps xz-utils \
    libghc-auto-update-dev libghc-hashtables-dev libghc-ghc-events-dev \
    graphviz chromium chromium-driver python3-selenium shellcheck hledger pandoc man-db \
    bash-completion time tmux python3-pytest-rerunfailures \
    cabal-install haskell-stack \
    libghc-warp-dev libghc-aeson-dev libghc-async-dev libghc-tasty-hunit-dev
OTHER_PACKAGES := clang libclang-rt-dev clang-format clang-tidy flake8 mypy dpkg-dev wrk
# For the tests of AArch64, which an x86-64 host emulates.
ARM_PACKAGES_x86_64 := qemu-system-arm qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
    gcc-arm-linux-gnueabihf libc6-dev-armhf-cross

OTHER_GOALS := $(filter-out setup,$(MAKECMDGOALS))
needed-beyond = $(if $(filter-out $1,$(or $(OTHER_GOALS),everything)),$2)
PACKAGES := $(BUILD_PACKAGES) $(call needed-beyond,all install demo,$(STATIC_PACKAGES)) \
    $(call needed-beyond,all install static,$(DEMO_PACKAGES)) \
    $(call needed-beyond,all install static demo,$(TEST_PACKAGES)) \
    $(call needed-beyond,all install static demo test,$(OTHER_PACKAGES)) \
    $(if $(filter everything %aarch64 test-aarch64% %-32,$(or $(OTHER_GOALS),everything)), \
        $(ARM_PACKAGES_$(MACHINE)))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all test test-c clean setup have-build-packages have-test-packages

# The parts add their own prerequisites to these.
all: have-build-packages
test-c: have-test-packages
test: test-c

include $(wildcard rts/*.mk rts/*/*.mk patches/*.mk gdb/*.mk tests/*.mk)

ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
setup:
	$(AS_ROOT) apt-get update -q
	$(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
	    $(strip $(PACKAGES))

# Takes words of the form THING:PACKAGE, where a thing is a header or a command.
define require
@missing=; for pair in $1; do thing=$${pair%:*}; case $$thing in \
    *.h) $(CC) $(CPPFLAGS) -E -include $$thing -x c /dev/null;; *) command -v $$thing;; \
esac >/dev/null 2>&1 || missing="$$missing $${pair#*:}"; done; \
[ -z "$$missing" ] || { echo "Missing Debian packages:$$missing" >&2; \
    echo "Install them, or run 'make setup $(or $(OTHER_GOALS),all)'." >&2; exit 1; }
endef

have-build-packages:
	$(call require,$(firstword $(CC)):gcc stdio.h:libc6-dev patch:patch gelf.h:libelf-dev \
	    elfutils/libdw.h:libdw-dev jansson.h:libjansson-dev curses.h:libncurses-dev \
	    valgrind/memcheck.h:valgrind)

have-test-packages: have-build-packages
	$(call require,cmocka.h:libcmocka-dev)

$(LIBRARY_OBJECTS) $(ATTACH_OBJECTS) $(EXPLORE_OBJECTS) $(BASE_LIBRARY): | have-build-packages

clean:
	rm -rf $(BUILD)
