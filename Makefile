# `make` builds; `make demo`, `make test`, `make lint` and `make bench` first install missing packages.
# `make check` runs the quick tests, and needs no root.

BUILD := build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo /usr/sbin/bpftool)

# Where the system's libbpf is too old, LIBBPF names the prefix of a newer one, which is linked statically.
LIBBPF_FLAGS := $(if $(LIBBPF),-isystem $(LIBBPF)/include)
LIBBPF_LDLIBS := $(if $(LIBBPF),$(firstword $(wildcard $(LIBBPF)/lib*/libbpf.a $(LIBBPF)/lib/*/libbpf.a)) -lelf,-lbpf)

# include/compat/ has what older versions of glibc and systemd lack. $(call lacks,HEADER,NAME) tests for one.
lacks = $(shell $(CC) -D_GNU_SOURCE -include $1 -E -dD -x c /dev/null 2>/dev/null | grep -qw $2 || echo yes)
COMPAT_FLAGS := $(if $(call lacks,stdlib.h,arc4random),-idirafter include/compat -include include/compat/older_glibc.h) \
	$(if $(call lacks,systemd/sd-event.h,SD_EVENT_SIGNAL_PROCMASK),-include include/compat/older_systemd.h)

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wimplicit-fallthrough
USER_FLAGS := -std=gnu17 -D_GNU_SOURCE -pthread -Iinclude -Iuser -isystem $(BUILD)/bpf $(LIBBPF_FLAGS) $(COMPAT_FLAGS)
BPF_FLAGS := -std=gnu17 -target bpf -mcpu=v3 -O2 -g -Wall -Ibpf -Iinclude -Ivmlinux $(LIBBPF_FLAGS)
TEST_FLAGS := -Itests/unit
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
# Before glibc 2.34, these were libraries of their own.
LIBC_LDLIBS := -pthread -Wl,--as-needed -lrt -lutil -ldl
DAEMON_LDLIBS := $(LIBBPF_LDLIBS) -lsystemd -ljansson -linih -lz -lm $(LIBC_LDLIBS)
LDLIBS := $(DAEMON_LDLIBS) -lsqlite3 -lcsv -lpcre2-8 -lncursesw -ltinfo

USER_SOURCES := $(sort $(shell find user -name '*.c'))
LIBRARY_SOURCES := $(filter-out %/main.c user/build/hook/%,$(USER_SOURCES))
UNIT_SOURCES := $(sort $(shell find tests/unit -name '*_test.c'))
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(shell find tests/unit -name '*.c'))
SKELETON := $(BUILD)/bpf/hw_bpf.skel.h $(BUILD)/bpf/hw_guard.skel.h

.PHONY: all demo check test test-slow check-programs test-programs lint clean print-%
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/highwater $(BUILD)/highwaterd steps

$(BUILD)/toolchain-checked:
	@tools/make/check-toolchain "$(CLANG)" "$(BPFTOOL)" $(CC) $(LIBBPF_FLAGS) >&2
	@mkdir -p $(@D) && touch $@

$(BUILD)/bpf/hw_bpf.o: $(sort $(wildcard bpf/common/*.bpf.c bpf/runner/*.bpf.c))
$(BUILD)/bpf/hw_guard.o: $(sort $(wildcard bpf/common/*.bpf.c bpf/daemon/*.bpf.c))

# Each program's files are compiled as one, because bpftool can link objects only from Linux 5.13 on.
$(BUILD)/bpf/hw_bpf.o $(BUILD)/bpf/hw_guard.o: $(wildcard bpf/*/*.h include/*.h vmlinux/*.h) | $(BUILD)/toolchain-checked
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(patsubst bpf/%,%,$(filter %.bpf.c,$^)) >$(@:.o=.c)
	$(CLANG) $(BPF_FLAGS) -c $(@:.o=.c) -o $@

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.o
	$(BPFTOOL) gen skeleton $< >$@

$(BUILD)/user/engine/sensor/bpf.o $(BUILD)/sanitized/user/engine/sensor/bpf.o: $(BUILD)/bpf/hw_bpf.skel.h
$(BUILD)/user/daemon/sensor/bpf.o $(BUILD)/sanitized/user/daemon/sensor/bpf.o: $(BUILD)/bpf/hw_guard.skel.h

$(BUILD)/%.o: %.c | $(BUILD)/toolchain-checked
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Both programs link against this archive, so each gets only the objects that it uses.
$(BUILD)/highwater.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/highwater: $(BUILD)/user/cli/main.o $(BUILD)/highwater.a
	$(CC) $(LDFLAGS) $(PROGRAM_LDFLAGS) $^ $(LDLIBS) -o $@

# Resolve all symbols at the start, so that the dynamic linker never runs when memory is short.
$(BUILD)/highwaterd: $(BUILD)/user/cli/daemon/main.o $(BUILD)/highwater.a
	$(CC) $(LDFLAGS) $(PROGRAM_LDFLAGS) -Wl,-z,now $^ $(DAEMON_LDLIBS) -o $@

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/toolchain-checked
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(TEST_FLAGS) -Wall $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/highwater.a: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(LIBRARY_SOURCES) $(UNIT_SUPPORT))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/highwater.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Wall -O2 $(LDFLAGS) $< $(LIBC_LDLIBS) -o $@

$(BUILD)/workloads/rewinder: $(BUILD)/tests/workloads/rewinder.o $(BUILD)/highwater.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $(PROGRAM_LDFLAGS) $^ $(DAEMON_LDLIBS) -o $@

test-programs: check-programs

check-programs: all $(UNIT_SOURCES:tests/%.c=$(BUILD)/%) \
	$(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))

demo:
	@tools/install-deps build demo
	@$(MAKE) -s -j$$(nproc) all
	@tools/demo

check:
	@bats --version 2>&1 | grep -qE '^Bats (1\.([89]|[1-9][0-9])|[2-9])' || { echo "make check needs bats 1.8 or later on PATH. It runs from an unpacked release" >&2; false; }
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

# Old dependency files may name a source that has been moved.
user/%.c: ;

-include $(shell find $(BUILD) -name unpacked -prune -o -type f -name '*.d' -print 2>/dev/null)
