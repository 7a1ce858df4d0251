#include "rules/rewindable.h"

#include "base/util.h"
#include "rules/arguments.h"

#define VERSION "?(-[0-9]*([0-9.]))"

static const struct {
	const char *name;
	const char *argument;  /* every compile or link has one that matches */
	const char *streaming; /* flags that send more than diagnostics to stdout or stderr */
} kinds[] = {
	[REWINDABLE_GCC] = { "@(cc1?(plus|obj|objplus)|f951|lto1|gnat1|d21|go1)",
			     "-@(quiet|dumpbase)",
			     "-@(*=stdout|fdiagnostics-format=@(json|sarif)*|-help*)" },
	[REWINDABLE_CLANG] = { "@(clang?(++)|flang?(-new))" VERSION, "-@(cc1|fc1|c|S)",
			       "-@(ast-@(dump|print|list)*|?(f)dump-*|fdiagnostics-format=sarif)" },
	[REWINDABLE_RUSTC] = { "@(rustc|clippy-driver)", "*.rs",
			       "@(--print*|*unpretty*|*print-*)" },
	[REWINDABLE_GO] = { "@(compile|link|asm)", "-o", "-@(S|dumpdep|json*)" },
	[REWINDABLE_LINKER] = { "?(*-)@(ld?(.bfd|.gold|.lld|.mold)|gold|lld|mold)" VERSION, "-o",
				"-@([Mtvy]|?(-)@(print-*|trace*|verbose*|cref))" },
};

enum rewindable_kind rewindable_find_kind(const char *path)
{
	for (enum rewindable_kind kind = REWINDABLE_GCC; kind < ARRAY_SIZE(kinds); kind++) {
		if (arguments_match(kinds[kind].name, basename(path)) &&
		    (kind != REWINDABLE_GO || arguments_match("*/pkg/tool/*_*/*", path)))
			return kind;
	}
	return REWINDABLE_UNKNOWN;
}

bool rewindable_has_arguments_of(enum rewindable_kind kind, char *const *argv)
{
	return kind != REWINDABLE_UNKNOWN && arguments_find(argv, kinds[kind].argument);
}

static bool rewindable_names_stdin(char *const *argv)
{
	for (argv++; *argv; argv++) {
		if (!strcmp(*argv, "-") &&
		    !arguments_match("-@(o|MF|dependency-file|Map)", argv[-1]))
			return true;
	}
	return false;
}

const char *rewindable_find_objection(enum rewindable_kind kind, char *const *argv)
{
	if (rewindable_names_stdin(argv))
		return "its stdin as an input";
	if (arguments_find(argv, "?(-*|@)/@(dev/@(std@(in|out|err)|tty|fd/*)|proc/self/fd/*)"))
		return "a descriptor among its arguments";
	if (arguments_find(argv, "-fmodule-mapper=*"))
		return "a module mapper to talk to";
	if (arguments_find(argv, "-@(*=jobserver|Zthreads=*)") ||
	    (kind == REWINDABLE_RUSTC && arguments_find(argv, "threads=*")))
		return "a way to take jobserver tokens, which would be lost";
	if (kind == REWINDABLE_GO && arguments_find(argv, "-cpuprofile*"))
		return "a timer running";
	if (kind == REWINDABLE_LINKER && arguments_find(argv, "-@(C*|-directory*|-chroot*)"))
		return "changed its folder";
	if (kind == REWINDABLE_LINKER && arguments_find(argv, "--incremental*"))
		return "an output that it changes in place";

	return NULL;
}

bool rewindable_streams_results(enum rewindable_kind kind, char *const *argv)
{
	bool names_output = arguments_find(argv, "-@(o|-out-dir?(=*))") ||
			    (kind == REWINDABLE_CLANG && arguments_find(argv, "-c"));

	return !names_output || arguments_find(argv, "?(*=)-") ||
	       arguments_find(argv, kinds[kind].streaming);
}

bool rewindable_precedes_no_input(const char *flag)
{
	return arguments_match("-@(o|h|?(-)soname|M[TQF]|dumpbase|main-file-name|-output)", flag);
}

bool rewindable_is_temporary(const char *path)
{
	return arguments_match("@(*-????????*.tmp|*.tmp???????|.mold-*)", basename(path));
}
