/*
 * daemon-programs READY-FILE
 * Attaches the daemon's BPF programs and sleeps, so that their cost can be measured on a real host.
 * There is no policy, the brake is never armed, and every call that could send a signal is removed.
 */
#include <fcntl.h>
#include <unistd.h>

#include "hw_guard.skel.h"
#include "without_helper.h"

int main(int argc, char **argv)
{
	struct hw_guard *skeleton = argc == 2 ? hw_guard__open() : NULL;

	if (!skeleton)
		return 2;

	without_helper(skeleton->obj, BPF_FUNC_send_signal, -EPERM);
	without_helper(skeleton->obj, BPF_FUNC_send_signal_thread, -EPERM);
	skeleton->rodata->page_shift = (unsigned int)__builtin_ctz((unsigned int)getpagesize());
	bpf_map__set_max_entries(skeleton->maps.hw_tasks, 32768);
	if (hw_guard__load(skeleton) || hw_guard__attach(skeleton))
		return 1;

	close(creat(argv[1], 0666));
	return pause();
}
