# make install, uninstall, dist and deb. docs/install.md describes them.

PREFIX ?= /usr/local
DEB_MAINTAINER ?= The rtscope contributors <rtscope@example.invalid>

# The gdb scripts find their library by a relative path, so the layout under PREFIX is fixed.
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
DOCDIR = $(DATADIR)/doc/rtscope
COMPLETIONDIR = $(DATADIR)/bash-completion/completions

# gdb loads PROGRAM-gdb.py from beside the program or from its own folder, which it trusts.
ifeq ($(PREFIX:%/=%),/usr)
AUTO_LOAD_DIR = $(DATADIR)/gdb/auto-load/usr/bin
AUTO_LOAD_TO_SHARE = ../../../..
else
AUTO_LOAD_DIR = $(BINDIR)
AUTO_LOAD_TO_SHARE = ../share
endif

# All that is installed, given to a set of commands: "put" installs and "take" removes.
define installed-files
$(call $1,755,$(BINDIR),$(BUILD)/bin/rtscope $(BUILD)/bin/stgrun)
$(call $1,644,$(LIBDIR),$(PUBLIC_LIBRARIES))
$(call $1-pc,rtscope,Heap analyses and reports for GHC programs,libdw libelf jansson,-pthread -lm)
$(call $1-pc,stgrt,A debug runtime with the heap layout of GHC,libdw libelf jansson,-pthread -lm)
$(call $1,644,$(INCLUDEDIR)/rtscope,rts/api/rtscope.h)
$(call $1,644,$(INCLUDEDIR)/stgrt,rts/api/Rts.h)
$(call $1,644,$(LIBDIR)/rtscope,$(GDB_LIBRARY))
$(call $1,644,$(DATADIR)/rtscope/gdb,$(wildcard gdb/*.py))
$(call $1-link,$(AUTO_LOAD_DIR)/stgrun-gdb.py,$(AUTO_LOAD_TO_SHARE)/rtscope/gdb/rtscope-gdb.py)
$(call $1,644,$(DATADIR)/rtscope/examples,$(wildcard docs/examples/*))
$(call $1,644,$(DATADIR)/man/man1,docs/rtscope.1 docs/stgrun.1)
$(call $1,644,$(DATADIR)/man/man3,docs/rtscope.3)
$(call $1,644,$(DOCDIR),$(wildcard README.md) LICENSE)
$(call $1,644,$(DOCDIR)/docs,$(wildcard docs/*.md docs/*.png))
$(call $1-link,$(DOCDIR)/docs/examples,../../../rtscope/examples)
$(call $1-as,$(COMPLETIONDIR)/rtscope,docs/completion.bash)
$(call $1-link,$(COMPLETIONDIR)/stgrun,rtscope)
endef

EMPTY :=
put = install -D -m $1 -t '$(DESTDIR)$2' $3
put-as = install -D -m 644 $2 '$(DESTDIR)$1'
put-link = umask 022 && mkdir -p "$$(dirname '$(DESTDIR)$1')" && ln -sfn '$2' '$(DESTDIR)$1'
pc-path = $(subst $(EMPTY) ,\ ,$1)
put-pc = printf '%s\n' 'libdir=$(call pc-path,$(LIBDIR))' \
    'includedir=$(call pc-path,$(INCLUDEDIR))' '' \
    'Name: $1' 'Description: $2' 'Version: $(VERSION)' 'Requires: $3' \
    'Cflags: -I$${includedir}/$1' 'Libs: -L$${libdir} -l$1 $4' \
    | install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/$1.pc'

take = rm -f $(foreach file,$(notdir $3),'$(DESTDIR)$2/$(file)')
take-as = rm -f '$(DESTDIR)$1'
take-link = $(take-as)
take-pc = $(call take-as,$(LIBDIR)/pkgconfig/$1.pc)

.PHONY: install uninstall dist deb test-install
install: all
	$(if $(filter /%,$(firstword $(PREFIX))/),,$(error PREFIX must be an absolute path))
	$(call installed-files,put)

# Of the folders, only our own go, and only if nothing else has been put in them.
uninstall:
	$(call installed-files,take)
	for folder in '$(DESTDIR)$(INCLUDEDIR)'/{rtscope,stgrt} '$(DESTDIR)$(LIBDIR)/rtscope' \
	    '$(DESTDIR)$(DATADIR)/rtscope' '$(DESTDIR)$(DOCDIR)'; do \
	    [ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; \
	done
uninstall: SHELL := bash

TARBALL := $(BUILD)/rtscope-$(VERSION).tar.gz
dist:
	@mkdir -p $(BUILD)
	tar -czf $(TARBALL) --sort=name --owner=0 --group=0 --numeric-owner --mode=go=u-w \
	    --transform='s,^,rtscope-$(VERSION)/,S' --exclude=build --exclude=__pycache__ \
	    --exclude='.*_cache' --exclude=.pc --exclude='*~' \
	    $(wildcard GNUmakefile README.md LICENSE rts patches gdb tests docs .ci .clang-* .flake8 \
	    .gitignore)

# stgrun keeps its debug information, which the gdb scripts read. dpkg-shlibdeps insists on a
# debian/control, though it needs nothing from it.
DEB_TREE := $(abspath $(BUILD))/deb
DEB_ARCH = $(shell dpkg-architecture -f -t $(MACHINE)-linux-gnu -q DEB_HOST_ARCH 2>/dev/null)
deb: all
	rm -rf $(DEB_TREE)
	$(MAKE) -s --no-print-directory install DESTDIR=$(DEB_TREE)/debian/rtscope PREFIX=/usr
	set -e; umask 022; cd $(DEB_TREE)/debian/rtscope; \
	$(STRIP) --strip-unneeded usr/bin/rtscope usr/lib/rtscope/*; \
	gzip -9n usr/share/man/man?/*; \
	mv usr/share/doc/rtscope/LICENSE usr/share/doc/rtscope/copyright; \
	mkdir DEBIAN; touch ../control; \
	find usr -type f -exec md5sum {} + >DEBIAN/md5sums; \
	depends=$$(cd ../.. && DEB_HOST_ARCH=$(DEB_ARCH) dpkg-shlibdeps -O \
	    debian/rtscope/usr/bin/* debian/rtscope/usr/lib/rtscope/*); \
	printf '%s\n' 'Package: rtscope' 'Version: $(VERSION)' \
	    'Architecture: $(DEB_ARCH)' 'Maintainer: $(DEB_MAINTAINER)' \
	    "Installed-Size: $$(du -sk usr | cut -f1)" "Depends: $${depends#*=}" \
	    'Suggests: gdb, graphviz, bash-completion, libdw-dev, libjansson-dev' \
	    'Section: devel' 'Priority: optional' \
	    'Description: find memory leaks in GHC programs' \
	    ' rtscope reads the heap of an ordinary Haskell executable, process or core' \
	    ' file, and says what leaks, who holds it and where. stgrun is a small debug' \
	    ' runtime with the same heap layout and the same diagnostics.' >DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_TREE)/debian/rtscope $(BUILD)

test-install:
	tests/check-install
