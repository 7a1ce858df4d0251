/*
 * hw-stack: unwinds the struct stack_sample on its stdin with libdw, and prints its frames. It is a
 * program of its own, so that neither the runner nor the daemon parses a stranger's files.
 */
#include <elfutils/libdwfl.h>
#include <grp.h>
#include <inttypes.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/text.h"
#include "brake/stack_sample.h"

#define MAX_FRAMES 64
#define MAX_NAME_BYTES 1000
#define NOBODY 65534

/* libdw wants a number for the process and for its thread, but uses neither. */
#define ANY_PID 1

/* From libstdc++, whose header is not for C. */
char *demangle(const char *name, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

static pid_t unwind_next_thread(UNUSED Dwfl *dwfl, void *sample, void **thread)
{
	bool is_first = !*thread;

	*thread = sample;
	return is_first ? ANY_PID : 0;
}

static bool unwind_read_memory(UNUSED Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word,
			       void *context)
{
	const struct stack_sample *sample = context;
	uint64_t index = (address - sample->address) / sizeof(*word);

	if (address < sample->address || index >= sample->size / sizeof(*word))
		return false;

	*word = sample->words[index];
	return true;
}

/* Gives the registers in the order of their DWARF numbers. */
static bool unwind_set_registers(Dwfl_Thread *thread, void *context)
{
	const struct user_regs_struct *all = &((const struct stack_sample *)context)->registers;
#ifdef __aarch64__
	Dwarf_Word words[32];

	memcpy(words, all->regs, sizeof(all->regs));
	words[31] = all->sp;
	dwfl_thread_state_register_pc(thread, all->pc);
#else
	const Dwarf_Word words[] = { all->rax, all->rdx, all->rcx, all->rbx, all->rsi, all->rdi,
				     all->rbp, all->rsp, all->r8,  all->r9,  all->r10, all->r11,
				     all->r12, all->r13, all->r14, all->r15, all->rip };
#endif

	return dwfl_thread_state_registers(thread, 0, ARRAY_SIZE(words), words);
}

static void unwind_print(Dwfl_Module *module, Dwarf_Addr address)
{
	const char *symbol = dwfl_module_addrname(module, address) ?: "";
	AUTO_FREE char *bare = strndup(symbol, strcspn(symbol, "@"));
	AUTO_FREE char *readable =
		bare && text_starts_with(bare, "_Z") ? demangle(bare, NULL, NULL, NULL) : NULL;
	AUTO_FREE char *function = text_escape(readable ?: bare ?: "");
	AUTO_FREE char *name = text_escape(
		dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL) ?: "");
	Dwarf_Addr bias = 0;

	/* This offset is what addr2line takes. */
	dwfl_module_getelf(module, &bias);
	printf("0x%" PRIx64 "\t%s\t%.*s\n", address - bias, name ?: "", MAX_NAME_BYTES,
	       function ?: "");
}

/* A return address may belong to the next function already, so a caller is looked up before it. */
static int unwind_on_frame(Dwfl_Frame *frame, void *context)
{
	int *count = context;
	bool is_innermost;
	Dwarf_Addr address;

	if (!dwfl_frame_pc(frame, &address, &is_innermost))
		return DWARF_CB_ABORT;

	address -= !is_innermost;
	unwind_print(dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), address), address);
	return ++*count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* Changing the user also keeps that user's other processes from tracing this one. */
static bool unwind_give_up_root(void)
{
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       (geteuid() || (!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY) &&
			      !setresuid(NOBODY, NOBODY, NOBODY)));
}

int main(void)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = unwind_next_thread,
						       .memory_read = unwind_read_memory,
						       .set_initial_registers =
							       unwind_set_registers };
	struct stack_sample *sample =
		mmap(NULL, sizeof(*sample), PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
	Dwfl *dwfl = dwfl_begin(&files);
	int count = 0;

	if (sample == MAP_FAILED || !dwfl || !unwind_give_up_root())
		return 1;

	/* If the deadline or the limit on memory ends this program, the frames so far are kept. */
	setlinebuf(stdout);
	setlocale(LC_CTYPE, "C.UTF-8");
	for (const struct stack_module *module = sample->modules;
	     module < sample->modules + sample->module_count; module++)
		dwfl_report_elf(dwfl, module->name, module->name, module->fd, module->base, false);
	dwfl_report_end(dwfl, NULL, NULL);

	if (dwfl_attach_state(dwfl, NULL, ANY_PID, &threads, sample))
		dwfl_getthread_frames(dwfl, ANY_PID, unwind_on_frame, &count);
	return !count;
}
