# The libraries, installation and the source archive. The Makefile includes this.

PREFIX  ?= /usr/local
LDCONFIG ?= ldconfig
VERSION := $(shell sed -n 's/.*DIFF1D_VERSION "\(.*\)"/\1/p' include/diff1d.h)
# Its number changes only when a program that was linked earlier would no longer work.
SONAME  := libdiff1d.so.1
ROOT     = $(DESTDIR)$(PREFIX)
MANUAL  := $(wildcard docs/*) CHANGELOG.md NOTICE

.PHONY: python install uninstall dist

$(BUILD)/libdiff1d.so: $(call objects,$(SOURCES)) $(BUILD)/c.flags $(BUILD)/link.flags
	$(call quietly,link) $(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--exclude-libs,ALL && ln -sf $(@F) $(@D)/$(SONAME)

# Joined into one object, so that no name but the public ones can clash with a program's.
$(BUILD)/libdiff1d.a: $(call objects,$(SOURCES)) $(BUILD)/c.flags
	$(call quietly,ar  ) $(LD) -r --force-group-allocation -o $(@:.a=.o) $(filter %.o,$^) && \
	    objcopy --wildcard --keep-global-symbol='diff1d_*' $(@:.a=.o) && rm -f $@ && $(AR) rcs $@ $(@:.a=.o)

# The Python package: its source, with the library and the program beside that. setup.py builds it too,
# and for an editable install in the source's own folder.
PACKAGE := $(BUILD)/python/diff1d
python: $(BUILD)/libdiff1d.so $(BUILD)/diff1d $(PLUGINS) ## Build the Python package into build/python; `pip install .` installs it
	@mkdir -p '$(PACKAGE)' && rm -f '$(PACKAGE)'/diff1d-*.so && cp -u --remove-destination $^ '$(PACKAGE)'
	@[ python/diff1d -ef '$(PACKAGE)' ] || cp -u python/diff1d/*.py python/diff1d/py.typed '$(PACKAGE)'

install: ## Build, and install under PREFIX
	@$(SUBMAKE) all
	install -D $(BUILD)/diff1d '$(ROOT)/bin/diff1d'
	rm -f '$(ROOT)'/lib/diff1d/diff1d-*.so
	$(if $(strip $(PLUGINS)),install -D -m 644 -t '$(ROOT)/lib/diff1d' $(PLUGINS))
	install -D -m 644 include/diff1d.h '$(ROOT)/include/diff1d.h'
	install -D -m 644 $(BUILD)/libdiff1d.a '$(ROOT)/lib/libdiff1d.a'
	install -m 644 $(BUILD)/libdiff1d.so '$(ROOT)/lib/$(SONAME)'
	ln -sf $(SONAME) '$(ROOT)/lib/libdiff1d.so'
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@LIBRARIES@|$(strip $(LIBRARIES))|' packaging/diff1d.pc.in | \
	    install -D -m 644 /dev/stdin '$(ROOT)/lib/pkgconfig/diff1d.pc'
	install -D -m 644 packaging/diff1d.1 '$(ROOT)/share/man/man1/diff1d.1'
	install -D -m 644 packaging/diff1d.bash '$(ROOT)/share/bash-completion/completions/diff1d'
	install -D -m 644 -t '$(ROOT)/share/doc/diff1d' $(MANUAL)
	$(if $(DESTDIR),,$(if $(filter /usr /usr/local,$(PREFIX:/=)),[ "$$(id -u)" != 0 ] || $(LDCONFIG) || true))

uninstall: ## Remove what install put under PREFIX
	cd '$(ROOT)' && rm -f bin/diff1d include/diff1d.h lib/libdiff1d.a lib/libdiff1d.so lib/$(SONAME) \
	    lib/diff1d/diff1d-*.so lib/pkgconfig/diff1d.pc share/man/man1/diff1d.1 \
	    share/bash-completion/completions/diff1d $(addprefix share/doc/diff1d/,$(notdir $(MANUAL)))
	cd '$(ROOT)' && for folder in lib/diff1d share/doc/diff1d; do \
	    [ ! -d $$folder ] || rmdir --ignore-fail-on-non-empty $$folder; done

DISTRIBUTED := Makefile README.md CHANGELOG.md NOTICE pyproject.toml setup.py MANIFEST.in .ci .clang-format .clang-tidy .gitignore configs docs include \
               output/.gitkeep packaging python scripts src tests

dist: ## Pack the source as build/diff1d-VERSION.tar.gz
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/diff1d-$(VERSION).tar.gz --transform 's,^,diff1d-$(VERSION)/,S' \
	    --sort=name --owner=0 --group=0 --numeric-owner --exclude __pycache__ $(DISTRIBUTED)
