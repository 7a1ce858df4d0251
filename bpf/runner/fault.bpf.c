/* Notes write faults, so that alloc.bpf.c can recognise the copy that follows one. */
#include "common/copy_on_write.h"
#include "runner/maps.h"

#include <bpf/bpf_tracing.h>

SEC("tp_btf/page_fault_user")
int BPF_PROG(hw_page_fault, unsigned long address, void *registers, unsigned long error_code)
{
	struct hw_cpu *cpu = cpu_get();

	if (cpu)
		copy_on_write_note_fault(&cpu->writer, error_code);
	return 0;
}
