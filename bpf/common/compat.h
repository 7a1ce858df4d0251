/* Every difference between the supported kernels and architectures, with its cause. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Defined in settings.bpf.c. */
extern const volatile __u32 page_shift;
extern const volatile __u64 pid_namespace_inode;

/* Up to 6.1 the RSS counters are atomics. 6.2 made them per-CPU counters. */
struct mm_rss_stat___atomic {
	atomic_long_t count[NR_MM_COUNTERS];
} __attribute__((preserve_access_index));

struct mm_struct___atomic {
	struct mm_rss_stat___atomic rss_stat;
} __attribute__((preserve_access_index));

/*
 * This tests a field of mm_struct, which every kernel has, and not whether a type exists. To find
 * that a type is missing, libbpf would search the BTF of every module.
 */
static __always_inline bool compat_has_atomic_rss(void)
{
	return bpf_core_field_exists(((struct mm_struct___atomic *)0)->rss_stat.count);
}

/*
 * One counter, in pages. The index is a constant because a variable one would bake in this build's
 * stride. With any third layout both relocations fail, and the programs do not load. A per-CPU
 * counter's shared part lags by up to a batch on each CPU, and can be negative. 6.1's verifier
 * cannot follow a direct load into an array of a typedef.
 */
#define COMPAT_PAGES(mm, member)                                                          \
	(compat_has_atomic_rss() ? BPF_CORE_READ((const struct mm_struct___atomic *)(mm), \
						 rss_stat.count[member].counter) :        \
				   (mm)->rss_stat[member].count)

/* The same, for an address that the verifier does not know to be an address space. */
#define COMPAT_PROBE_PAGES(mm, member)                                                    \
	(compat_has_atomic_rss() ? BPF_CORE_READ((const struct mm_struct___atomic *)(mm), \
						 rss_stat.count[member].counter) :        \
				   BPF_CORE_READ(mm, rss_stat[member].count))

static __always_inline __s64 compat_pages_bytes(__s64 pages)
{
	return pages > 0 ? pages << page_shift : 0;
}

/* A thread's number in the pid namespace at a level, or 0 if the thread lives above that level. */
static __always_inline __u32 compat_thread_at(const struct task_struct *task, __u32 level,
					      __u32 *namespace_inode)
{
	/* Read as a plain number, because 6.1 allows no variable offset from a typed pointer. */
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *upid;

	if (level > BPF_CORE_READ(pid, level))
		return 0;

	/* numbers[] has one element on 6.1 and is flexible later, so step by the real size. */
	upid = (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
	*namespace_inode = BPF_CORE_READ(upid, ns, ns.inum);
	return BPF_CORE_READ(upid, nr);
}

/* The same for the number of the thread's process. */
static __always_inline __u32 compat_pid_at(const struct task_struct *task, __u32 level,
					   __u32 *namespace_inode)
{
	return compat_thread_at(BPF_CORE_READ(task, group_leader), level, namespace_inode);
}

#define COMPAT_TICK_NS 10000000

/* A process's start time as /proc/PID/stat gives it, in hundredths of a second. */
static __always_inline __u64 compat_start_ticks(const struct task_struct *task)
{
	return task->group_leader->start_boottime / COMPAT_TICK_NS;
}

/*
 * Whether the task is in a system call. For a page fault, both x86 and arm64 store -1 as the call's
 * number. bpf_task_pt_regs() came with Linux 5.15, and without it this gives the cautious answer.
 */
static __always_inline bool compat_is_in_system_call(struct task_struct *task)
{
	const struct pt_regs *registers;

	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return true;

	registers = (const void *)bpf_task_pt_regs(task);
	if (bpf_core_field_exists(registers->syscallno))
		return BPF_CORE_READ(registers, syscallno) >= 0;

	return !bpf_core_field_exists(registers->orig_ax) ||
	       (long)BPF_CORE_READ(registers, orig_ax) >= 0;
}

/*
 * Whether a page belongs to tmpfs, a memfd or shared anonymous memory. From Linux 5.16 on, the
 * tracepoints pass a folio, which overlays its first page. No program may name a type that a
 * supported kernel lacks: libbpf would search the modules for it, and that needs CAP_SYS_ADMIN.
 */
static __always_inline bool compat_is_shmem(const struct page *page)
{
	const struct address_space *mapping = BPF_CORE_READ(page, mapping);

	/* The low bits are set for anonymous pages. 0x01021994 is TMPFS_MAGIC. */
	return mapping && !((__u64)mapping & 3) &&
	       BPF_CORE_READ(mapping, host, i_sb, s_magic) == 0x01021994;
}

/*
 * What one page of 8-byte page table entries maps: 2 MiB with pages of 4 KiB, and 32 MiB with 16
 * KiB.
 */
#define HUGE_PAGE_BYTES (1LL << (2 * page_shift - 3))

/*
 * The most that a folio can hold. The fields for its real size have moved in most releases, and so
 * has the type of its flags, which are always its first word.
 */
static __always_inline __s64 compat_folio_max_bytes(const struct page *folio)
{
	unsigned long flags = 0;

	bpf_probe_read_kernel(&flags, sizeof(flags), folio);
	return flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1 ? HUGE_PAGE_BYTES :
									   1LL << page_shift;
}

/* x86's page fault error code. Other architectures lack the tracepoint. */
static __always_inline bool compat_is_write_to_present(unsigned long error_code)
{
	return (error_code & 3) == 3;
}

/* Allocation flags are macros on 6.1, so CO-RE cannot look them up. These have not moved since. */
#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100
#define GFP_WRITE 0x1000
#define GFP_NORETRY 0x10000

/* Pages for user space are movable, and the kernel's own are not. */
static __always_inline bool compat_is_movable(unsigned int flags)
{
	return flags & GFP_MOVABLE;
}

/* The first touch of a small anonymous page, which rss_stat is about to report. */
static __always_inline bool compat_is_anonymous_page(unsigned int flags)
{
	return compat_is_movable(flags) && flags & GFP_ZERO;
}

/* For a write to a file that has a disk, or for readahead. Huge shmem pages have NORETRY too. */
static __always_inline bool compat_is_file_cache(unsigned int flags, __s64 bytes)
{
	return flags & GFP_WRITE ||
	       (compat_is_movable(flags) && flags & GFP_NORETRY && bytes < HUGE_PAGE_BYTES);
}

/*
 * mark_victim passed a pid until 6.9, and a task since, as do stable kernels with the backport.
 * Read as a signed number, a pid is positive and a kernel pointer is negative.
 */
static __always_inline const struct task_struct *compat_victim(const void *context)
{
	const struct task_struct *task = NULL;

	bpf_probe_read_kernel(&task, sizeof(void *), context);
	return task;
}

/* The old form names a thread, so a lookup by this finds only a main thread. */
static __always_inline __u32 compat_victim_tgid(const void *context)
{
	const struct task_struct *task = compat_victim(context);

	return (__s64)task >= 0 ? (__u32)(__s64)task : (__u32)BPF_CORE_READ(task, tgid);
}

static __always_inline __s64 compat_read_word(const void *array, __u64 index)
{
	__s64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), array + index * sizeof(word));
	return word;
}

/* Reads an element of an array of longs or pointers, whose index is known only at load time. */
#define COMPAT_ELEMENT(parent, type, array, index) \
	compat_read_word((const void *)(parent) + bpf_core_field_offset(struct type, array), index)

/* The number of the memory controller depends on which others the kernel has. */
static __always_inline const struct mem_cgroup *compat_memory_cgroup(const struct task_struct *task)
{
	return (const void *)COMPAT_ELEMENT(
		BPF_CORE_READ(task, cgroups), css_set, subsys,
		bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}
