/* Finds out why the kernel has refused to load BPF, and what the user can do about that. */
#pragma once

#include "base/util.h"

/* The oldest Linux that has all that the BPF programs use. docs/kernels.md has the table. */
#ifdef __aarch64__
#define BPF_OLDEST_KERNEL "5.18"
#else
#define BPF_OLDEST_KERNEL "5.14"
#endif

#define BPF_BTF_PATH "/sys/kernel/btf/vmlinux"

struct bpf_refusal {
	const char *cause, *fix;
	bool is_about_privilege; /* another process on this host could load BPF */
	bool is_usual; /* nothing is amiss, so the fix is worth giving only when it would have
			  helped */
};

/* err is the result of bpf_loader_load(). Call before giving up root. It may fork. */
const struct bpf_refusal *bpf_refusal_find(int err);

/*
 * The same without a load. After NULL, one fails only for a lack of resources, or in the verifier.
 */
const struct bpf_refusal *bpf_refusal_foresee(void);
bool bpf_refusal_is_for_credentials(void);

/*
 * Whether loading must not even be tried: a seccomp filter would kill this process for it, or the
 * kernel could load the programs and yet lack what is needed to resume a process. It may fork.
 */
bool bpf_refusal_forbids_trying(void);
