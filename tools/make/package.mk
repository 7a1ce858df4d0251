# `make install`, `make uninstall` and `make deb`. Nothing here enables or starts the daemon.

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

PROGRAMS := $(BUILD)/highwater $(BUILD)/highwaterd
MAN_PAGES := $(patsubst docs/%.scd,$(BUILD)/%,$(wildcard docs/man/*.scd))
MANUAL := README.md CHANGELOG.md $(shell find docs -type f -not -path 'docs/man/*')

ROOTED = $(DESTDIR)$(PREFIX)
DOCDIR = $(ROOTED)/share/doc/highwater
man_path = "$(ROOTED)/share/man/man$(subst .,,$(suffix $1))/$(notdir $1)"

.PHONY: man install uninstall deb

man: $(MAN_PAGES)

$(BUILD)/man/%: docs/man/%.scd tools/packaging/add-options $(PROGRAMS)
	@mkdir -p $(@D)
	tools/packaging/add-options $(BUILD) <$< >$@.scd
	scdoc <$@.scd >$@

install:
	@command -v scdoc >/dev/null || { echo "the man pages need scdoc: run tools/install-deps build package" >&2; false; }
	@$(MAKE) -s all man
	install -D $(BUILD)/highwater "$(ROOTED)/bin/highwater"
	install -D $(BUILD)/highwaterd "$(ROOTED)/sbin/highwaterd"
	install -Dt "$(ROOTED)/lib/highwater" $(STEPS)/hw-step $(STEPS)/hw-stack
	$(foreach library,$(STEP_LIBRARIES),install -Dm644 $(STEPS)/$(library) "$(ROOTED)/lib/highwater/$(library)" &&) true
	$(foreach alias,$(PLATFORM_ALIASES),ln -sfn $(MACHINE) "$(ROOTED)/lib/highwater/$(alias)" &&) true
	$(foreach page,$(MAN_PAGES),install -Dm644 $(page) $(call man_path,$(page)) &&) true
	$(foreach page,$(MANUAL),install -Dm644 $(page) "$(DOCDIR)/$(page)" &&) true
	install -Dm644 -t "$(DOCDIR)/examples" $(addprefix tools/packaging/,highwater.conf alerts.yml dashboard.json daemonset.yml)
	install -Dm644 tools/packaging/completion.bash "$(ROOTED)/share/bash-completion/completions/highwater"
	ln -sf highwater "$(ROOTED)/share/bash-completion/completions/highwaterd"
	install -Dm644 tools/packaging/tmpfiles.conf "$(ROOTED)/lib/tmpfiles.d/highwater.conf"
	sed 's|/usr/sbin/highwaterd|$(PREFIX)/sbin/highwaterd|' tools/packaging/highwaterd.service | \
		install -Dm644 /dev/stdin "$(DESTDIR)$(UNITDIR)/highwaterd.service"

uninstall:
	$(RM) "$(ROOTED)/bin/highwater" "$(ROOTED)/sbin/highwaterd" \
		$(foreach page,$(MAN_PAGES),$(call man_path,$(page))) \
		"$(ROOTED)"/share/bash-completion/completions/highwater \
		"$(ROOTED)"/share/bash-completion/completions/highwaterd \
		"$(ROOTED)/lib/tmpfiles.d/highwater.conf" "$(DESTDIR)$(UNITDIR)/highwaterd.service"
	$(RM) -r "$(DOCDIR)" "$(ROOTED)/lib/highwater"

deb:
	@tools/install-deps build package
	@$(MAKE) -s -j$$(nproc) all
	@tools/packaging/build-deb $(BUILD)
