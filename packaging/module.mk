PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/ebs
BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install
INSTALL_PROGRAM ?= $(INSTALL) -m 755
INSTALL_DATA ?= $(INSTALL) -m 644

COMMANDS := $(shell sed -n 's/^ *X(\([a-z]*\)).*/\1/p' cli/commands.h)
MAN_PAGES := $(patsubst %,$(BUILD)/man/%.1,ebs $(addprefix ebs-,$(COMMANDS)))
TARBALL := $(BUILD)/ebs-$(VERSION).tar.gz

# Calls $(1) with each folder and the files that go into it, so that install and uninstall agree.
define for_data_folders
$(call $(1),$(INCLUDEDIR),include/ebs.h)
$(call $(1),$(MANDIR)/man1,$(MAN_PAGES))
$(call $(1),$(DATADIR)/ebs/configs,$(SHIPPED_FILES))
$(call $(1),$(DATADIR)/ebs/configs/cpus,$(CPU_TABLES))
$(call $(1),$(DOCDIR)/docs,$(wildcard docs/*.md docs/*.png))
$(call $(1),$(DOCDIR)/examples,$(wildcard examples/*))
$(call $(1),$(DOCDIR),$(wildcard README.md LICENSE*))
$(call $(1),$(BASH_COMPLETION_DIR),packaging/completion/ebs)
$(call $(1),$(ZSH_COMPLETION_DIR),packaging/completion/_ebs)
endef
install_files = $(if $(2),$(INSTALL_DATA) -D -t "$(DESTDIR)$(1)" $(2))
remove_files = $(RM) $(foreach file,$(notdir $(2)),"$(DESTDIR)$(1)/$(file)")

.PHONY: man install uninstall dist deb

man: $(MAN_PAGES)

$(BUILD)/man/%.1: $(BUILD)/ebs packaging/man-source $(wildcard docs/man/*.scd)
	@mkdir -p $(@D)
	@packaging/man-source $(BUILD)/ebs $* >$@.scd
	scdoc <$@.scd >$@

install: all man
	$(INSTALL_PROGRAM) -D -t "$(DESTDIR)$(BINDIR)" $(BUILD)/ebs
	$(call for_data_folders,install_files)

uninstall:
	$(call remove_files,$(BINDIR),ebs)
	$(call for_data_folders,remove_files)
	for folder in "$(DATADIR)/ebs/configs/cpus" "$(DATADIR)/ebs/configs" \
		"$(DATADIR)/ebs" "$(DOCDIR)/docs" "$(DOCDIR)/examples" \
		"$(DOCDIR)"; do \
		[ ! -d "$(DESTDIR)$$folder" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder"; \
	done

# The last commit, so that one commit always gives the same bytes.
dist:
	@mkdir -p $(BUILD)
	git archive --prefix=ebs-$(VERSION)/ --output=$(TARBALL) HEAD

deb: all man
	$(RM) -r $(BUILD)/deb
	umask 022 && $(MAKE) install DESTDIR="$(abspath $(BUILD))/deb/debian/ebs" PREFIX=/usr \
		ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions INSTALL_PROGRAM="$(INSTALL) -s -m 755"
	packaging/build-deb $(BUILD)/deb $(VERSION) $(BUILD)
