# Benchmarks, and the long checks that try to break highwater.

FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c) \
	$(filter-out user/policy/inspect.c,$(wildcard user/policy/*.c user/policy/*/*.c)) \
	$(addprefix user/,base/file.c base/log.c base/text.c base/units.c host/arc.c host/cgroup/group.c \
		host/cgroup/path.c host/keyfile.c host/memory.c host/process.c host/psi.c host/registry.c \
		host/swap.c host/tree.c host/unit.c host/usage.c runner/input/shell.c runner/input/template.c \
		trace/profile.c trace/record.c trace/fields.c trace/guard_fields.c view/explain.c \
		view/roster.c view/verdict.c)

.PHONY: bench fuzz soak

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/fuzz/parsers: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/%.o)
	$(CLANG) $(FUZZ_FLAGS) $^ -ljansson -lm -o $@

$(BUILD)/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Wall -O2 -shared -fPIC $< -lbpf -o $@

test-programs: $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/preload/*.c))

bench:
	@tools/install-deps build demo test bench
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/bench

fuzz:
	@tools/install-deps build test
	@tools/fuzz

soak:
	@tools/install-deps build test
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/soak
