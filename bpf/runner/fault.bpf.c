/*
 * Notes a write to a page that is present. If the same task allocates next, that is the copy of a
 * copy-on-write, which alloc.bpf.c then books. Either hook alone would only be guessing: such a
 * fault often reuses its page. A task that changes CPU in between is not matched.
 */
#include "common/compat.h"
#include "runner/maps.h"

#include <bpf/bpf_tracing.h>

SEC("tp_btf/page_fault_user")
int BPF_PROG(hw_page_fault, unsigned long address, void *registers, unsigned long error_code)
{
	struct hw_cpu *cpu = cpu_get();

	if (!cpu)
		return 0;

	cpu->writer = compat_is_write_to_present(error_code) ? bpf_get_current_task_btf()->pid : 0;
	return 0;
}
