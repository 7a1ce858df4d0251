/*
 * forbid errno|kill|pretend|ptrace|bpf|bpf-errno COMMAND...: runs a command under a seccomp filter.
 * With the first three, pidfd_send_signal fails, kills the caller, or succeeds and does nothing.
 * With ptrace or bpf, that call kills the caller. With bpf-errno, bpf fails.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_send_signal, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (argc < 3)
		return 2;
	if (!strcmp(argv[1], "ptrace"))
		rules[1].k = SYS_ptrace;
	if (strstr(argv[1], "bpf"))
		rules[1].k = SYS_bpf;
	if (!strstr(argv[1], "errno"))
		rules[2].k = SECCOMP_RET_KILL_PROCESS;
	if (!strcmp(argv[1], "pretend"))
		rules[2].k = SECCOMP_RET_ERRNO;
	if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		   &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }))
		execvp(argv[2], argv + 2);
	return 2;
}
