#include "brake/whole_calls.h"

#include <sys/syscall.h>

#include "base/util.h"

/* From Linux 5.1 on, a new call has one number everywhere. Older headers lack some of the names. */
enum {
	CALL_IO_URING_SETUP = 425,
	CALL_PIDFD_OPEN = 434,
	CALL_CLONE3 = 435,
	CALL_OPENAT2 = 437,
	CALL_EPOLL_PWAIT2 = 441,
	CALL_FUTEX_WAITV = 449,
};

/* close() is left out on purpose: it has released its descriptor even when it gives EINTR. */
/* clang-format off */
static const long whole_calls[] = {
	/* They wait, and are interrupted only before they have done anything. */
	SYS_accept, SYS_accept4, SYS_clock_nanosleep, SYS_connect, SYS_epoll_pwait, SYS_fcntl,
	SYS_flock, SYS_futex, SYS_mq_timedreceive, SYS_mq_timedsend, SYS_msgrcv, SYS_msgsnd,
	SYS_nanosleep, SYS_openat, SYS_ppoll, SYS_pselect6, SYS_restart_syscall, SYS_rt_sigsuspend,
	SYS_rt_sigtimedwait, SYS_semop, SYS_semtimedop, SYS_wait4, SYS_waitid,
	/* They undo their work, or lose nothing by doing it again. Drivers expect that of ioctl. */
	SYS_fallocate, SYS_fdatasync, SYS_fsync, SYS_ftruncate, SYS_ioctl, SYS_madvise, SYS_mlock,
	SYS_mprotect, SYS_msync, SYS_munmap, SYS_ptrace, SYS_truncate,
	/* Their count is short whenever a pipe or a buffer is full, so every caller goes on. */
	SYS_getdents64, SYS_tee, SYS_vmsplice,
	/* They return a descriptor, an address or a new id. */
	SYS_add_key, SYS_brk, SYS_clone, SYS_dup, SYS_dup3, SYS_epoll_create1, SYS_eventfd2,
	SYS_fanotify_init, SYS_inotify_add_watch, SYS_inotify_init1, SYS_memfd_create, SYS_mmap,
	SYS_mq_open, SYS_mremap, SYS_msgget, SYS_perf_event_open, SYS_pkey_alloc, SYS_semget,
	SYS_set_tid_address, SYS_setsid, SYS_shmat, SYS_shmget, SYS_signalfd4, SYS_socket,
	SYS_timerfd_create, SYS_userfaultfd,
	/* They return a fact, or a count that only a fatal signal can cut. */
	SYS_fgetxattr, SYS_flistxattr, SYS_getcwd, SYS_getegid, SYS_geteuid, SYS_getgid,
	SYS_getgroups, SYS_getpgid, SYS_getpid, SYS_getppid, SYS_getpriority, SYS_getsid,
	SYS_gettid, SYS_getuid, SYS_getxattr, SYS_io_submit, SYS_ioprio_get, SYS_keyctl,
	SYS_lgetxattr, SYS_listxattr, SYS_llistxattr, SYS_lseek, SYS_membarrier, SYS_move_pages,
	SYS_msgctl, SYS_personality, SYS_prctl, SYS_process_vm_readv, SYS_process_vm_writev,
	SYS_readlinkat, SYS_sched_get_priority_max, SYS_sched_get_priority_min,
	SYS_sched_getaffinity, SYS_sched_getscheduler, SYS_semctl, SYS_setfsgid, SYS_setfsuid,
	SYS_shmctl, SYS_timer_getoverrun, SYS_times, SYS_umask,
	/* Newer forms of those. */
	CALL_CLONE3, CALL_EPOLL_PWAIT2, CALL_FUTEX_WAITV, CALL_IO_URING_SETUP, CALL_OPENAT2,
	CALL_PIDFD_OPEN,
#ifdef __x86_64__
	/* Older forms, which arm64 lacks. */
	SYS_alarm, SYS_creat, SYS_dup2, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork,
	SYS_getdents, SYS_getpgrp, SYS_inotify_init, SYS_open, SYS_pause, SYS_poll, SYS_readlink,
	SYS_select, SYS_signalfd, SYS_time, SYS_vfork,
#endif
};
/* clang-format on */

bool whole_calls_include(long number)
{
	for (size_t i = 0; i < ARRAY_SIZE(whole_calls); i++) {
		if (whole_calls[i] == number)
			return true;
	}
	return false;
}
