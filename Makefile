# `make` builds; `make demo`, `make test`, `make lint` and `make bench` first install missing packages.
# `make check` runs the quick tests, and needs no root.

BUILD := build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo /usr/sbin/bpftool)

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wimplicit-fallthrough
USER_FLAGS := -std=gnu17 -D_GNU_SOURCE -pthread -Iinclude -Iuser -isystem $(BUILD)/bpf
BPF_FLAGS := -std=gnu17 -target bpf -mcpu=v3 -O2 -g -Wall -Ibpf -Iinclude -Ivmlinux
TEST_FLAGS := -Itests/unit
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
DAEMON_LDLIBS := -pthread -lbpf -lsystemd -ljansson -linih -lz -lm
LDLIBS := $(DAEMON_LDLIBS) -lsqlite3 -lncursesw -ltinfo

USER_SOURCES := $(sort $(shell find user -name '*.c'))
LIBRARY_SOURCES := $(filter-out %/main.c,$(USER_SOURCES))
UNIT_SOURCES := $(sort $(shell find tests/unit -name '*_test.c'))
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(shell find tests/unit -name '*.c'))
SKELETON := $(BUILD)/bpf/hw_bpf.skel.h $(BUILD)/bpf/hw_guard.skel.h

.PHONY: all demo check test test-slow check-programs test-programs lint clean print-%
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/highwater $(BUILD)/highwaterd steps

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bpf/hw_bpf.o: $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/common/*.bpf.c bpf/runner/*.bpf.c))
	$(BPFTOOL) gen object $@ $^

$(BUILD)/bpf/hw_guard.o: $(patsubst %.c,$(BUILD)/%.o,$(wildcard bpf/common/*.bpf.c bpf/daemon/*.bpf.c))
	$(BPFTOOL) gen object $@ $^

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.o
	$(BPFTOOL) gen skeleton $< name $* >$@

$(BUILD)/user/runner/sensor/bpf.o $(BUILD)/sanitized/user/runner/sensor/bpf.o: $(BUILD)/bpf/hw_bpf.skel.h
$(BUILD)/user/daemon/sensor/bpf.o $(BUILD)/sanitized/user/daemon/sensor/bpf.o: $(BUILD)/bpf/hw_guard.skel.h

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Both programs link against this archive, so each gets only the objects that it uses.
$(BUILD)/highwater.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/highwater: $(BUILD)/user/cli/main.o $(BUILD)/highwater.a
	$(CC) $(LDFLAGS) $^ $(LDLIBS) -o $@

# Resolve all symbols at the start, so that the dynamic linker never runs when memory is short.
$(BUILD)/highwaterd: $(BUILD)/user/cli/daemon/main.o $(BUILD)/highwater.a
	$(CC) $(LDFLAGS) -Wl,-z,now $^ $(DAEMON_LDLIBS) -o $@

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_FLAGS) -Wall $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/highwater.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(LIBRARY_SOURCES) $(UNIT_SUPPORT))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/highwater.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Wall -O2 $< -o $@

test-programs: check-programs

check-programs: all $(UNIT_SOURCES:tests/%.c=$(BUILD)/%) \
	$(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))

demo:
	@tools/install-deps build demo
	@$(MAKE) -s -j$$(nproc) all
	@tools/demo

check:
	@$(MAKE) -s -j$$(nproc) check-programs
	@tools/test/run --check

test:
	@tools/install-deps build demo package test
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/test/run

test-slow:
	@tools/install-deps build demo package test slow
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/test/run --slow

lint:
	@tools/install-deps build test lint
	@$(MAKE) -s $(SKELETON)
	@tools/lint/run

clean:
	$(RM) -r $(BUILD)

include $(wildcard tools/make/*.mk)

# For tools/lint/run, which must compile as the build does.
print-%:
	@echo $($*)

-include $(shell find $(BUILD) -name unpacked -prune -o -type f -name '*.d' -print 2>/dev/null)
