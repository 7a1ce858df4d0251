# What `highwater build` needs beside itself: the client, and the library that it preloads.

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

steps: $(addprefix $(STEPS)/,hw-step $(STEP_LIBRARIES) $(PLATFORM_ALIASES))

$(STEPS)/hw-step: $(BUILD)/user/submit/main.o $(BUILD)/highwater.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(LIBC_LDLIBS) -o $@

$(STEPS)/$(MACHINE)/$(STEP_LIBRARY): user/submit/preload/main.c | $(BUILD)/toolchain-checked
	@mkdir -p $(@D) $(BUILD)/user/submit
	$(CC) $(USER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -MMD -MP -MF $(BUILD)/user/submit/preload.d \
		-shared -fPIC -Wl,-z,initfirst $< $(LIBC_LDLIBS) -o $@

# An empty library, which needs no 32-bit libc.
$(FOREIGN_PLATFORMS:%=$(STEPS)/%/$(STEP_LIBRARY)):
	@mkdir -p $(@D)
	$(CC) -m32 -shared -nostdlib -x c /dev/null -o $@

$(addprefix $(STEPS)/,$(PLATFORM_ALIASES)): | $(STEPS)/$(MACHINE)/$(STEP_LIBRARY)
	ln -sfn $(MACHINE) $@
