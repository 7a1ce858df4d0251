# Benchmarks, and the long checks that try to break highwater.

FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)

.PHONY: bench fuzz soak

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

# The fuzzer calls no BPF, command-line or report code, so that is not compiled for it.
$(BUILD)/fuzz/highwater.a: $(patsubst %.c,$(BUILD)/fuzz/%.o,$(filter-out %/bpf.c user/cli/% user/report/% user/doctor/% user/top/%,$(LIBRARY_SOURCES)))
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/fuzz/parsers: $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/%.o) $(BUILD)/fuzz/highwater.a
	$(CLANG) $(FUZZ_FLAGS) $^ $(LDLIBS) -o $@

$(BUILD)/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Wall -O2 -shared -fPIC $< -lbpf -o $@

$(BUILD)/workloads/daemon-programs: tests/workloads/daemon-programs.c $(BUILD)/bpf/hw_guard.skel.h
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) -Wall -O2 $(LDFLAGS) $< $(LIBBPF_LDLIBS) -lz -o $@

test-programs: $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/preload/*.c))

bench:
	@tools/install-deps build demo test bench
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/bench/all

fuzz:
	@tools/install-deps build test
	@tools/test/fuzz

soak:
	@tools/install-deps build test
	@$(MAKE) -s -j$$(nproc) test-programs
	@tools/test/soak
