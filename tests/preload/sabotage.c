/*
 * A library to preload into highwater, which makes things fail that are hard to break from outside.
 * A fault is on while the current folder has a file named for it:
 *
 *   broken-rings    BPF finds both rings full       (these four count when BPF is loaded)
 *   broken-signals  the kernel refuses BPF's signals
 *   broken-procs    hw_procs holds one process
 *   broken-notes    hw_braked holds one process
 *   broken-load     loading the programs waits
 *   broken-bpf      every bpf() call gives EPERM
 *   broken-linux-5  bpf() gives EPERM without CAP_BPF, as it can before Linux 5.19
 *   broken-parking  each request to park a thread is answered 100 ms late
 *   broken-walks    reading smaps_rollup waits, as for a job's mmap lock
 *   broken-start    a reaper that has a child sends nothing, so the command runs unreported
 *   broken-fsync    fsync() and fdatasync() give EIO
 *   broken-pwrite   the journal's writes give ENOSPC
 *   broken-spool    opening a job's spooled stdout to read it gives EMFILE
 */
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workloads/without_helper.h"

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

/* Jobs are left whole. */
__attribute__((constructor)) static void stay_in_this_program(void)
{
	unsetenv("LD_PRELOAD");
}

static bool is_on(const char *fault)
{
	return !access(fault, F_OK);
}

int bpf_object__load(struct bpf_object *obj)
{
	while (is_on("broken-load"))
		usleep(1000);

	if (is_on("broken-rings"))
		without_helper(obj, BPF_FUNC_ringbuf_output, -EAGAIN);
	if (is_on("broken-signals")) {
		without_helper(obj, BPF_FUNC_send_signal, -EBUSY);
		without_helper(obj, BPF_FUNC_send_signal_thread, -EBUSY);
	}
	if (is_on("broken-procs"))
		bpf_map__set_max_entries(bpf_object__find_map_by_name(obj, "hw_procs"), 1);
	if (is_on("broken-notes"))
		bpf_map__set_max_entries(bpf_object__find_map_by_name(obj, "hw_braked"), 1);

	return REAL(bpf_object__load)(obj);
}

static int fail(int err)
{
	errno = err;
	return -1;
}

static bool has_cap_bpf(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2] = { 0 };

	REAL(syscall)(SYS_capget, &header, held);
	return held[CAP_TO_INDEX(CAP_BPF)].effective & CAP_TO_MASK(CAP_BPF) ||
	       held[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

long syscall(long sysno, ...)
{
	long words[6];
	va_list rest;

	va_start(rest, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	if (sysno == SYS_bpf &&
	    (is_on("broken-bpf") || (is_on("broken-linux-5") && !has_cap_bpf())))
		return fail(EPERM);

	return REAL(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int fsync(int fd)
{
	return is_on("broken-fsync") ? fail(EIO) : REAL(fsync)(fd);
}

int fdatasync(int fildes)
{
	return is_on("broken-fsync") ? fail(EIO) : REAL(fdatasync)(fildes);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	return is_on("broken-pwrite") ? fail(ENOSPC) : REAL(pwrite64)(fd, buf, n, offset);
}

int open(const char *file, int oflag, ...)
{
	va_list rest;
	mode_t mode;

	va_start(rest, oflag);
	mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	if ((oflag & O_ACCMODE) == O_RDONLY && !fnmatch("*.out", file, 0) && is_on("broken-spool"))
		return fail(EMFILE);

	return REAL(open)(file, oflag, mode);
}

static bool is_thread(const char *name)
{
	char own[16] = "";

	prctl(PR_GET_NAME, own);
	return !strcmp(own, name);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	siginfo_t child;

	while (is_on("broken-start") && is_thread("hw-reaper") &&
	       !waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT))
		usleep(1000);

	return REAL(sendmsg)(fd, message, flags);
}

int ring_buffer__consume(struct ring_buffer *rb)
{
	if (is_thread("hw-parking") && is_on("broken-parking"))
		usleep(100000);

	return REAL(ring_buffer__consume)(rb);
}

int openat(int fd, const char *file, int oflag, ...)
{
	va_list rest;
	mode_t mode;

	va_start(rest, oflag);
	mode = oflag & O_CREAT ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	while (!fnmatch("*/smaps_rollup", file, 0) && is_on("broken-walks"))
		usleep(1000);

	return REAL(openat)(fd, file, oflag, mode);
}
