/*
 * Notes an OOM kill in the job that the victim belongs to. This runs in the killer's context, not
 * the victim's.
 */
#include "common/compat.h"
#include "runner/ledger.h"

SEC("tp_btf/mark_victim")
int hw_oom_victim(void *context)
{
	__u32 tgid = compat_victim_tgid(context);
	const struct hw_proc *proc = bpf_map_lookup_elem(&hw_procs, &tgid);
	struct hw_job *job = proc ? job_get_own(proc) : NULL;
	struct hw_total *total = total_get();

	if (proc && job && total)
		ledger_note_kill(total, job, proc->rss_bytes, CAUSE_OOM_VICTIM);
	return 0;
}
