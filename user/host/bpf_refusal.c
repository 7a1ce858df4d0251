#include "host/bpf_refusal.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/file.h"

#define CAPABILITY_FIX                                                                        \
	"grant that, as with docker run --cap-add BPF --cap-add PERFMON, or with the unit's " \
	"CapabilityBoundingSet="

static const struct bpf_refusal old_kernel = {
	.cause = "BPF needs Linux " BPF_OLDEST_KERNEL " or later",
	.fix = "boot a newer kernel",
};
static const struct bpf_refusal no_btf = {
	.cause = "this kernel has no BTF",
	.fix = "boot a kernel with CONFIG_DEBUG_INFO_BTF=y, and mount /sys",
};
static const struct bpf_refusal lockdown = {
	.cause = "kernel lockdown forbids BPF to read the kernel's memory",
	.fix = "boot with lockdown=integrity in place of confidentiality",
};
static const struct bpf_refusal user_namespace = {
	.cause = "BPF cannot be loaded in a user namespace, even by its root",
	.fix = "run it on the host, or in a container that shares the host's users (--userns=host)",
	.is_about_privilege = true,
};
static const struct bpf_refusal not_root = {
	.cause = "loading BPF needs root",
	.fix = "run it with sudo",
	.is_usual = true,
	.is_about_privilege = true,
};
static const struct bpf_refusal no_capabilities = {
	.cause = "this process lacks CAP_BPF and CAP_PERFMON",
	.fix = CAPABILITY_FIX,
	.is_about_privilege = true,
};
static const struct bpf_refusal no_cap_bpf = {
	.cause = "this process lacks CAP_BPF",
	.fix = CAPABILITY_FIX,
	.is_about_privilege = true,
};
static const struct bpf_refusal no_cap_perfmon = {
	.cause = "this process lacks CAP_PERFMON",
	.fix = CAPABILITY_FIX,
	.is_about_privilege = true,
};
static const struct bpf_refusal seccomp = {
	.cause = "a seccomp filter forbids bpf()",
	.fix = "allow that call in the container's profile, or in the unit's SystemCallFilter=",
	.is_about_privilege = true,
};
static const struct bpf_refusal no_system_call = {
	.cause = "this kernel has no bpf() call",
	.fix = "boot a kernel with CONFIG_BPF_SYSCALL=y",
};
static const struct bpf_refusal security_module = {
	.cause = "a security module, such as SELinux, forbids bpf()",
	.fix = "find the denial in the audit log, and allow it in the policy",
	.is_about_privilege = true,
};
static const struct bpf_refusal no_descriptors = {
	.cause = "BPF needs more open files",
	.fix = "raise ulimit -n",
};
static const struct bpf_refusal no_memory = {
	.cause = "there is too little memory for the BPF maps",
	.fix = "free some memory, or raise the limit of this cgroup",
};
static const struct bpf_refusal rejected = {
	.cause = "this kernel rejects the BPF programs",
	.fix = "run 'highwater exec --verbose -- true' as root to see why",
};

/* Asks for a map of no type. A kernel that would serve this process answers EINVAL. */
static int bpf_refusal_call(void)
{
	union bpf_attr nothing = { 0 };

	return syscall(SYS_bpf, BPF_MAP_CREATE, &nothing, sizeof(nothing)) < 0 ? errno : 0;
}

static bool bpf_refusal_has_filter(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

static bool bpf_refusal_is_fatal(void)
{
	int status = 0;
	pid_t child;

	if (!bpf_refusal_has_filter())
		return false;

	child = fork();
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(bpf_refusal_call());
	}
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child &&
	       WIFSIGNALED(status);
}

/* An old kernel may carry backports, so its version only explains a load that has failed. */
static bool bpf_refusal_kernel_is_old(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return strverscmp(system.release, BPF_OLDEST_KERNEL) < 0;
}

/* Linux 5.14 added lookup-and-delete for hash maps. Resuming a suspended process needs it. */
static bool bpf_refusal_can_look_up_and_delete(void)
{
	uint32_t key = 0, value;
	AUTO_CLOSE int fd =
		bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(key), sizeof(value), 1, NULL);

	return fd >= 0 && bpf_map_lookup_and_delete_elem(fd, &key, &value) == -ENOENT;
}

bool bpf_refusal_forbids_trying(void)
{
	return bpf_refusal_is_fatal() ||
	       (bpf_refusal_kernel_is_old() && !bpf_refusal_can_look_up_and_delete());
}

static bool bpf_refusal_file_has(const char *path, const char *word)
{
	char text[256];

	return !file_read(AT_FDCWD, path, text, sizeof(text)) && strstr(text, word);
}

static bool bpf_refusal_is_in_user_namespace(void)
{
	/* The kernel gives the first user namespace this inode number, PROC_USER_INIT_INO. */
	char name[32] = "";

	return readlink("/proc/self/ns/user", name, sizeof(name) - 1) > 0 &&
	       strcmp(name, "user:[4026531837]") != 0;
}

/* CAP_SYS_ADMIN stands in for both of the capabilities that BPF needs. */
static bool bpf_refusal_has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2] = { 0 };

	syscall(SYS_capget, &header, held);
	return held[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) ||
	       held[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

/* These come first, because no privilege would help against them. */
static const struct bpf_refusal *bpf_refusal_of_kernel(void)
{
	if (bpf_refusal_kernel_is_old())
		return &old_kernel;
	if (access(BPF_BTF_PATH, F_OK))
		return &no_btf;

	return bpf_refusal_file_has("/sys/kernel/security/lockdown", "[confidentiality]") ?
		       &lockdown :
		       NULL;
}

static const struct bpf_refusal *bpf_refusal_of_credentials(void)
{
	bool has_bpf = bpf_refusal_has_capability(CAP_BPF);
	bool has_perfmon = bpf_refusal_has_capability(CAP_PERFMON);

	if (bpf_refusal_is_in_user_namespace())
		return &user_namespace;
	if (!has_bpf && !has_perfmon)
		return geteuid() ? &not_root : &no_capabilities;
	if (!has_bpf)
		return &no_cap_bpf;

	return has_perfmon ? NULL : &no_cap_perfmon;
}

static const struct bpf_refusal *bpf_refusal_of_call(void)
{
	int answer;

	if (bpf_refusal_is_fatal())
		return &seccomp;

	answer = bpf_refusal_call();
	if (answer == EINVAL)
		return NULL;
	if (bpf_refusal_has_filter())
		return &seccomp;

	return answer == ENOSYS ? &no_system_call : &security_module;
}

const struct bpf_refusal *bpf_refusal_foresee(void)
{
	return bpf_refusal_of_kernel() ?: bpf_refusal_of_credentials() ?: bpf_refusal_of_call();
}

bool bpf_refusal_is_for_credentials(void)
{
	return bpf_refusal_of_credentials();
}

const struct bpf_refusal *bpf_refusal_find(int err)
{
	const struct bpf_refusal *refusal = bpf_refusal_foresee();

	if (refusal)
		return refusal;
	if (err == -EMFILE || err == -ENFILE)
		return &no_descriptors;

	return err == -ENOMEM ? &no_memory : &rejected;
}
