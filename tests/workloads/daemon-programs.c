/*
 * daemon-programs resting|alert READY-FILE
 * Attaches the daemon's BPF programs and sleeps, so that their cost can be measured on a real host.
 * There is no policy, the brake is never armed, and every call that could send a signal is removed.
 * Only `alert` attaches the page-fault hooks.
 */
#include <fcntl.h>
#include <linux/types.h>
#include <string.h>
#include <unistd.h>

#include "daemon_abi.h"
#include "hw_guard.skel.h"
#include "without_helper.h"

int main(int argc, char **argv)
{
	struct hw_guard *skeleton = argc == 3 ? hw_guard__open() : NULL;
	struct hw_host host = { .wake_bytes = HW_HOST_NO_LINE, .line_bytes = HW_HOST_NO_LINE };

	if (!skeleton)
		return 2;

	without_helper(skeleton->obj, BPF_FUNC_send_signal, -EPERM);
	without_helper(skeleton->obj, BPF_FUNC_send_signal_thread, -EPERM);
	skeleton->rodata->page_shift = (unsigned int)__builtin_ctz((unsigned int)getpagesize());
	bpf_map__set_max_entries(skeleton->maps.hw_tasks, 32768);
	host.tick.has_fault_hooks = !strcmp(argv[1], "alert");
	bpf_program__set_autoattach(skeleton->progs.hwd_rss_stat, host.tick.has_fault_hooks);
	bpf_program__set_autoattach(skeleton->progs.hwd_lru_insert, host.tick.has_fault_hooks);
	bpf_program__set_autoattach(skeleton->progs.hwd_page_fault, host.tick.has_fault_hooks);
	bpf_program__set_autoattach(skeleton->progs.hwd_page_alloc, host.tick.has_fault_hooks);
	if (hw_guard__load(skeleton) ||
	    bpf_map__update_elem(skeleton->maps.hw_host, &(__u32){ 0 }, sizeof(__u32), &host,
				 sizeof(host), BPF_ANY) ||
	    hw_guard__attach(skeleton))
		return 1;

	close(creat(argv[2], 0666));
	return pause();
}
