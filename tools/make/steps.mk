# What the programs need beside themselves: a build's client and the loader's hook, and the unwinder.

STEPS := $(BUILD)/steps
STEP_LIBRARY := libhighwater-steps.so
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

# The library has a folder for each name that glibc's loader may give $PLATFORM.
ifeq ($(MACHINE),x86_64)
PLATFORM_ALIASES := haswell xeon_phi
FOREIGN_PLATFORMS := i686 i586
endif

STEP_LIBRARIES := $(foreach platform,$(MACHINE) $(FOREIGN_PLATFORMS),$(platform)/$(STEP_LIBRARY))

.PHONY: steps

steps: $(addprefix $(STEPS)/,hw-step hw-stack $(STEP_LIBRARIES) $(PLATFORM_ALIASES))

$(STEPS)/hw-step: $(BUILD)/user/build/client/main.o $(BUILD)/highwater.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(LIBC_LDLIBS) -o $@

# libstdc++ makes the names of C++ and Rust readable.
$(STEPS)/hw-stack: $(BUILD)/user/unwind/main.o $(BUILD)/highwater.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $(UNWINDER_LDFLAGS) $^ -ldw -l:libstdc++.so.6 $(LIBC_LDLIBS) -o $@

# The hook has no libc, and -z defs refuses any call that the compiler adds to one.
HOOK_SOURCES := $(wildcard user/build/hook/*.c)
HOOK_FLAGS := -std=gnu17 -Iinclude -Iuser -O2 -g -shared -fPIC -ffreestanding -nostdlib -fno-stack-protector -Wl,-z,defs

$(FOREIGN_PLATFORMS:%=$(STEPS)/%/$(STEP_LIBRARY)): HOOK_FLAGS += -m32
$(addprefix $(STEPS)/,$(STEP_LIBRARIES)): $(wildcard user/build/hook/*) user/rules/compilers.h user/rules/pattern.h \
	include/step_environment.h | $(BUILD)/toolchain-checked
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(LDFLAGS) $(HOOK_FLAGS) $(HOOK_SOURCES) -o $@

$(addprefix $(STEPS)/,$(PLATFORM_ALIASES)): | $(STEPS)/$(MACHINE)/$(STEP_LIBRARY)
	ln -sfn $(MACHINE) $@
