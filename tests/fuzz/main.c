/* libFuzzer's entry points. FUZZ_TARGET names the target, and tools/test/fuzz runs each in turn. */
#include <locale.h>
#include <string.h>

#include "fuzz.h"

static const struct {
	const char *name;
	void (*run)(const struct strings *fields);
} targets[] = {
	{ "units", fuzz_units }, { "template", fuzz_template }, { "trace", fuzz_trace },
	{ "proc", fuzz_proc },	 { "cgroup", fuzz_cgroup },
};

static void (*target)(const struct strings *fields);

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!strcmp(targets[i].name, getenv("FUZZ_TARGET") ?: ""))
			target = targets[i].run;
	}
	REQUIRE(target);
	setlocale(LC_CTYPE, "C.UTF-8");
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(strings_free) struct strings fields = { calloc(1, size + 1), size + 1 };

	REQUIRE(fields.argz);
	memcpy(fields.argz, data, size);
	target(&fields);
	return 0;
}
