PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/dbgproxy
SYSTEMD_USER_DIR ?= $(DATADIR)/systemd/user
SYSTEMD_SYSTEM_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install

COMMANDS := $(notdir $(PROGRAMS))
UNITS := $(patsubst %.in,$(BUILD)/%,$(wildcard systemd/*/*.in))

# Calls $(1) with a mode, a file and its destination, for all that is installed.
define each_installed
$(foreach name,$(COMMANDS),
	$(call $(1),755,$(BUILD)/bin/$(name),$(BINDIR)/$(name))
	$(call $(1),644,docs/man/$(name).1,$(MANDIR)/man1/$(name).1)
	$(call $(1),644,packaging/completion/dbgproxy.bash,$(DATADIR)/bash-completion/completions/$(name)))
	$(call $(1),644,packaging/completion/_dbgproxy,$(ZSH_DIR)/_dbgproxy)
$(foreach file,README.md $(wildcard docs/*.md docs/*.png),
	$(call $(1),644,$(file),$(DOCDIR)/$(file)))
$(foreach unit,$(filter $(BUILD)/systemd/user/%,$(UNITS)),
	$(call $(1),644,$(unit),$(SYSTEMD_USER_DIR)/$(notdir $(unit))))
$(foreach unit,$(filter $(BUILD)/systemd/system/%,$(UNITS)),
	$(call $(1),644,$(unit),$(SYSTEMD_SYSTEM_DIR)/$(notdir $(unit))))
endef
install_file = @$(INSTALL) -D -m $(1) $(2) '$(DESTDIR)$(3)'
remove_file = @rm -f '$(DESTDIR)$(3)'

.PHONY: install uninstall deb always
install: all $(UNITS)
	$(call each_installed,install_file)

uninstall:
	$(call each_installed,remove_file)
	@rmdir '$(DESTDIR)$(DOCDIR)/docs' '$(DESTDIR)$(DOCDIR)' 2>/dev/null || true

# Made again each time, since BINDIR may have changed.
$(BUILD)/systemd/%: systemd/%.in always
	@mkdir -p $(@D)
	@rm -f $@ && sed 's|@BINDIR@|$(BINDIR)|g' $< >$@

deb:
	@scripts/install-packages build deb
	@packaging/make-deb $(BUILD)/deb $(VERSION)
