/*
 * Attaches and detaches the page-fault hooks on a thread. Attaching can wait for an RCU grace
 * period, and the daemon must go on answering the tick meanwhile.
 */
#pragma once

#include <stdatomic.h>

#include "base/worker.h"
#include "daemon/sensor/bpf.h"

struct hook_switch {
	struct work work;
	struct worker *worker;
	const struct daemon_bpf *bpf;
	atomic_bool is_on;
};

int hook_switch_open(struct hook_switch *hook_switch, const struct daemon_bpf *bpf);
void hook_switch_close(struct hook_switch *hook_switch);

/* Never waits. If the change fails or meets an earlier one, the next call makes up for that. */
void hook_switch_set(struct hook_switch *hook_switch, bool is_on);
