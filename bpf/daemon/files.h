/*
 * Shmem that has no name: memfds, deleted files in tmpfs, and shared segments. It is freed when its
 * last holder has gone. Listing a process's mappings would take the lock of its address space, so a
 * segment is known only to the processes that have added to it, and to the one that forked them.
 *
 * An inode's address is kept without a reference. It is read only by bpf_probe_read_kernel(), and
 * only counts while its number is still the same.
 */
#pragma once

#include "daemon/task.h"

#define TMPFS_MAGIC 0x01021994
#define FILES_MIN_BYTES (256LL << 10)
#define FILES_MAX_FORK_DEPTH 4
#define FILES_MAX_VOTES 16

/* The root of the tree of mappings, or NULL if nobody maps the file. */
static __always_inline const struct rb_node *files_mappings(const struct inode *inode)
{
	return BPF_CORE_READ(inode, i_mapping, i_mmap.rb_root.rb_node);
}

/* The most distant ancestor that the process is a fork of, and that runs the same program. */
static __always_inline const struct task_struct *
files_first_of_forks(const struct task_struct *task)
{
	for (int depth = 0; depth < FILES_MAX_FORK_DEPTH; depth++) {
		const struct task_struct *parent = task->group_leader->real_parent;

		if (!(task->group_leader->flags & PF_FORKNOEXEC) ||
		    BPF_CORE_READ(parent, mm, start_code) != BPF_CORE_READ(task, mm, start_code))
			break;
		task = parent;
	}
	return task;
}

static __always_inline void files_vote_for_writer(const struct task_struct *task, __u64 key,
						  __u64 number)
{
	struct hw_writer *known = bpf_map_lookup_elem(&hw_writers, &key);
	const struct hw_writer writer = { number, task_cgroup_id(task), task->tgid, 1 };

	if (!known || known->number != number || !known->votes)
		bpf_map_update_elem(&hw_writers, &key, &writer, BPF_ANY);
	else if (known->process != writer.process)
		known->votes--;
	else if (known->votes < FILES_MAX_VOTES)
		known->votes++;
}

/*
 * New pages pass the hook in batches, so now and then it sees them in a process that has only
 * completed the batch. That process maps no shmem, or is outvoted.
 */
static __always_inline void files_note_writer(const struct task_struct *task, struct hw_task *entry,
					      const struct inode *inode)
{
	const struct rb_node *mappings = files_mappings(inode);
	__u64 key = (__u64)inode, number = BPF_CORE_READ(inode, i_ino);
	const struct mm_struct *mm = task->mm;

	if (!mappings) {
		files_vote_for_writer(task, key, number);
		return;
	}
	if (!mm || COMPAT_PAGES(mm, MM_SHMEMPAGES) <= 0)
		return;

	entry->segment = key;
	entry->segment_number = number;
	if (!BPF_CORE_READ(mappings, rb_left) && !BPF_CORE_READ(mappings, rb_right))
		return;

	/* The segment has several mappings, as a database's has from its server. */
	entry = task_get(files_first_of_forks(task));
	if (entry) {
		entry->segment = key;
		entry->segment_number = number;
	}
}

/* Returns false unless the inode is nameless shmem that is worth listing. */
static __always_inline bool files_describe(const struct inode *inode, struct hw_file_info *info)
{
	__s64 bytes = (__s64)BPF_CORE_READ(inode, i_blocks) * 512;

	if (bytes < FILES_MIN_BYTES || BPF_CORE_READ(inode, i_nlink) ||
	    BPF_CORE_READ(inode, i_sb, s_magic) != TMPFS_MAGIC)
		return false;

	info->id = (__u64)inode;
	info->bytes = bytes;
	info->size_bytes = BPF_CORE_READ(inode, i_size);
	return true;
}

static __always_inline void files_describe_segment(const struct hw_task *entry,
						   struct hw_file_info *info)
{
	const struct inode *inode = (const void *)entry->segment;

	if (inode && BPF_CORE_READ(inode, i_ino) == entry->segment_number && files_mappings(inode))
		files_describe(inode, info);
}

/* The cgroup of the file's writer, if that is another process and nobody maps the file. Else 0. */
static __always_inline __u64 files_other_writer(const struct inode *inode,
						const struct task_struct *holder)
{
	__u64 key = (__u64)inode;
	const struct hw_writer *writer = bpf_map_lookup_elem(&hw_writers, &key);

	if (!writer || writer->number != BPF_CORE_READ(inode, i_ino) ||
	    writer->process == (__u32)holder->tgid || files_mappings(inode))
		return 0;

	return writer->cgroup_id;
}
