#include "build/hook/sandbox.h"

/* From <elf.h> */
#define SEGMENT_DYNAMIC 2
#define SEGMENT_OF_SEGMENTS 6
#define DYNAMIC_STRINGS 5
#define DYNAMIC_STRINGS_SIZE 10

/* From <link.h>: LA_FLG_BINDTO and LA_FLG_BINDFROM */
#define REPORT_BINDINGS 3

#ifdef __i386__
#define la_symbind la_symbind32
#else
#define la_symbind la_symbind64
#endif

/* Those tools have a few KiB of names, and perl and python over 30 KiB. */
#define MAX_TOOL_NAMES_BYTES 16384

/* Searching the names of a library such as LLVM's would slow every start. */
#define MAX_INTERPRETER_NAMES_BYTES 131072

struct names {
	const char *text;
	unsigned long size;
};

/* From <elf.h>. The value is the second word in both layouts. */
struct symbol {
	unsigned long name, value;
};

uintptr_t la_symbind(const struct symbol *symbol, unsigned int index, uintptr_t *from,
		     uintptr_t *to, unsigned int *flags, const char *name);

/* The program's own libc, as far as the loader has bound calls to it. */
static int (*real_chroot)(const char *path);
static int (*real_execve)(const char *path, char **argv, char **environment);
static char *(*real_getenv)(const char *name);

static bool has_changed_root;

static const struct segment *sandbox_find_segment(const struct segment *segments,
						  unsigned long count, uint32_t type)
{
	for (unsigned long i = 0; i < count; i++) {
		if (segments[i].type == type)
			return &segments[i];
	}
	return NULL;
}

static unsigned long sandbox_find_dynamic(const unsigned long *entry, unsigned long tag)
{
	while (entry[0] && entry[0] != tag)
		entry += 2;
	return entry[0] ? entry[1] : 0;
}

/* Gives no names if there are more than max_bytes of them. */
static struct names sandbox_find_names(unsigned long base, const unsigned long *dynamic,
				       unsigned long max_bytes)
{
	unsigned long address = sandbox_find_dynamic(dynamic, DYNAMIC_STRINGS);
	unsigned long size = sandbox_find_dynamic(dynamic, DYNAMIC_STRINGS_SIZE);

	/* The loader has added the base already, unless the section is read-only. */
	return (struct names){ (const char *)(address < base ? base + address : address),
			       address && size <= max_bytes ? size : 0 };
}

/* The linker lets a name share the end of a longer one, so only the ends are compared. */
static bool sandbox_imports(struct names names, const char *call)
{
	for (const char *at = names.text; at < names.text + names.size; at++) {
		if (pattern_equals(at, call))
			return true;
	}
	return false;
}

/* Rust's standard library imports chroot() and posix_spawnp() into whatever starts a process. */
static bool sandbox_names_call(struct names names)
{
	return sandbox_imports(names, "unshare") || sandbox_imports(names, "setns") ||
	       sandbox_imports(names, "pivot_root") ||
	       (sandbox_imports(names, "chroot") && !sandbox_imports(names, "posix_spawnp"));
}

bool sandbox_is_made_by(const struct segment *segments, unsigned long count)
{
	const struct segment *own = sandbox_find_segment(segments, count, SEGMENT_OF_SEGMENTS);
	const struct segment *dynamic = sandbox_find_segment(segments, count, SEGMENT_DYNAMIC);
	unsigned long base;

	if (!own || !dynamic)
		return false;

	base = (unsigned long)segments - own->address;
	return sandbox_names_call(sandbox_find_names(base, (const void *)(base + dynamic->address),
						     MAX_TOOL_NAMES_BYTES));
}

unsigned int sandbox_watch_calls(const struct link_map *library)
{
	return sandbox_imports(sandbox_find_names(library->base, library->dynamic,
						  MAX_INTERPRETER_NAMES_BYTES),
			       "chroot") ?
		       REPORT_BINDINGS :
		       0;
}

/* The program may have moved its environment since it started, as perl does. */
static int sandbox_chroot(const char *path)
{
	int err = real_chroot(path);

	has_changed_root |= !err;
	if (!err)
		program_drop_hook_from(real_getenv ? real_getenv("LD_AUDIT") :
						     program_find_variable("LD_AUDIT="));
	return err;
}

/* Or it may pass on a copy that it took earlier, such as Python's os.environ. */
static int sandbox_execve(const char *path, char **argv, char **environment)
{
	for (char **entry = environment; has_changed_root && entry && *entry; entry++)
		program_drop_hook_from((char *)pattern_skip(*entry, "LD_AUDIT="));
	return real_execve(path, argv, environment);
}

/* A preloaded tool such as fakeroot may bind the same name again. Only the first is replaced. */
uintptr_t la_symbind(const struct symbol *symbol, __attribute__((unused)) unsigned int index,
		     __attribute__((unused)) uintptr_t *from, __attribute__((unused)) uintptr_t *to,
		     __attribute__((unused)) unsigned int *flags, const char *name)
{
	void *call = (void *)symbol->value;

	if (pattern_equals(name, "getenv"))
		real_getenv = call;
	if (pattern_equals(name, "chroot") && !real_chroot) {
		real_chroot = call;
		return (uintptr_t)sandbox_chroot;
	}
	if (pattern_equals(name, "execve") && (!real_execve || real_execve == call)) {
		real_execve = call;
		return (uintptr_t)sandbox_execve;
	}
	return symbol->value;
}
