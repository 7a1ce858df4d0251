#include "daemon/sensor/hook_switch.h"

static void hook_switch_run(struct work *work)
{
	struct hook_switch *hook_switch = (struct hook_switch *)work;

	daemon_bpf_set_fault_hooks(hook_switch->bpf, hook_switch->is_on);
}

int hook_switch_open(struct hook_switch *hook_switch, const struct daemon_bpf *bpf)
{
	*hook_switch = (struct hook_switch){ .work.run = hook_switch_run, .bpf = bpf };
	return worker_start(&hook_switch->worker);
}

void hook_switch_close(struct hook_switch *hook_switch)
{
	worker_finish(TAKE(hook_switch->worker));
}

void hook_switch_set(struct hook_switch *hook_switch, bool is_on)
{
	hook_switch->is_on = is_on;
	if (!worker_backlog(hook_switch->worker) &&
	    is_on != daemon_bpf_host(hook_switch->bpf)->tick.has_fault_hooks)
		worker_post(hook_switch->worker, &hook_switch->work);
}
