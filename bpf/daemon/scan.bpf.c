/*
 * Lists every process in one pass, when the daemon reads the iterator. Unlike /proc it takes no
 * lock of an address space, so a thrashing process cannot hold it up. A process that has no entry,
 * because the map is full, is listed with its size alone.
 */
#include "daemon/files.h"
#include "daemon/growth_rate.h"
#include "daemon/reaper.h"

#define KERNEL_STACK_BYTES (16LL << 10)

/* "systemd", as a little-endian number. */
#define SYSTEMD_NAME 0x00646d6574737973ULL

static __always_inline __u64 scan_short_name(const struct task_struct *task)
{
	__u64 name = 0;

	bpf_core_read(&name, sizeof(name), &task->comm);
	return name;
}

/* A forked process shares what it inherited and has not copied, if its parent still has that. */
static __always_inline __s64 scan_shared_bytes(const struct task_struct *task,
					       const struct hw_task *entry)
{
	const struct hw_task *parent = task_find(task->real_parent);
	__s64 bytes = entry->inherited_bytes;

	if (!parent || !(task->flags & PF_FORKNOEXEC))
		return 0;

	bytes = (bytes < parent->rss_bytes ? bytes : parent->rss_bytes) - entry->copied_bytes -
		entry->copy_batch_bytes;
	return bytes > 0 ? bytes : 0;
}

/* `status` and the kill path list processes too, and must leave the counts for the next scan. */
static __always_inline bool scan_is_for_figures(const struct hw_host *host)
{
	__u32 inode;

	return compat_thread_at(bpf_get_current_task_btf(), host->namespace_level, &inode) ==
	       host->scanning_thread;
}

/*
 * Takes up what the tick has missed. The daemon has just measured, so that is no growth toward a
 * line. If the tick has seen the process grow since the last scan, its time is the better one.
 */
static __always_inline void scan_catch_up(const struct hw_host *host, struct hw_task *entry,
					  const struct hw_process_info *info, __u64 now_ns)
{
	if (task_update_rss(entry, info->usage_bytes) > 0 && entry->grew_ns < host->scanned_ns)
		growth_note_step(entry, now_ns);
	if (!host->tick.has_fault_hooks)
		entry->locked_bytes = info->locked_bytes;
}

static __always_inline void scan_take_unseen(struct hw_task *entry, struct hw_process_info *info)
{
	info->shmem_bytes = __sync_lock_test_and_set(&entry->unseen_shmem_bytes, 0);
	info->kernel_bytes = __sync_lock_test_and_set(&entry->unseen_kernel_bytes, 0) +
			     __sync_lock_test_and_set(&entry->kernel_batch_bytes, 0);
}

static __always_inline void scan_measure(const struct hw_host *host, const struct task_struct *task,
					 const struct mm_struct *mm, struct hw_process_info *info)
{
	__s64 mapped_bytes = compat_pages_bytes(COMPAT_PAGES(mm, MM_SHMEMPAGES));
	struct hw_task *entry = task_get(task);
	__s64 rss_bytes = rss_anonymous_bytes(mm);
	__u64 now_ns = bpf_ktime_get_ns();

	info->usage_bytes = info->own_bytes = info->booked_bytes = rss_bytes;
	info->swapped_bytes = compat_pages_bytes(COMPAT_PAGES(mm, MM_SWAPENTS));
	info->table_bytes = BPF_CORE_READ(mm, pgtables_bytes.counter);
	info->stack_bytes = task->signal->live.counter * KERNEL_STACK_BYTES;
	info->locked_bytes = task_locked_file_bytes(mm);
	info->untracked = !entry;
	if (!entry)
		return;

	if (scan_is_for_figures(host)) {
		scan_catch_up(host, entry, info, now_ns);
		scan_take_unseen(entry, info);
	}

	/* A process that the brake holds would still be growing, and so would its fork. */
	if (info->paused || (entry->kept_bytes && bpf_map_lookup_elem(&hw_paused, &info->parent)))
		now_ns = entry->grew_ns;

	info->shared_bytes = scan_shared_bytes(task, entry);
	info->usage_bytes -= info->shared_bytes;
	info->copied_bytes = entry->copied_bytes + entry->copy_batch_bytes;
	info->own_bytes += info->copied_bytes - entry->inherited_bytes;
	info->kept_bytes = entry->kept_bytes;
	info->booked_bytes = task_booked_bytes(entry);
	info->mapped_shmem_bytes =
		mapped_bytes < entry->shmem_bytes ? mapped_bytes : entry->shmem_bytes;
	info->idle_ns = growth_since_ns(entry->grew_ns, now_ns);
	if (info->idle_ns > info->age_ns)
		info->idle_ns = info->age_ns;
	info->pause_ns = entry->pause_ns;
	if (growth_since_ns(entry->rate_ns, now_ns) < SECOND_NS)
		info->rate_bytes_per_s = entry->rate_bytes_per_s;
	files_describe_segment(entry, &info->segment);

	/* What the daemon itself takes is never the cause of anything. */
	if (info->pid == host->daemon_pid || info->pid == host->keeper_pid)
		info->own_bytes = info->kernel_bytes = 0;
}

SEC("iter/task")
int hwd_scan(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	struct hw_host *host = host_get();
	struct hw_process_info info = {};
	const struct hw_mark *mark;
	const struct mm_struct *mm;
	__u32 inode;

	if (!task && host && scan_is_for_figures(host))
		host->scanned_ns = bpf_ktime_get_ns();
	if (!task || !host || task->flags & PF_KTHREAD || task->exit_state)
		return 0;

	/*
	 * An address space is listed under its owner, which is another thread once the leader has
	 * exited. A thread that has no address space is listed too, as it may still be freeing one.
	 */
	mm = task->mm;
	if (mm && mm->owner != task && task->pid != task->tgid)
		return 0;

	host->namespace_level = bpf_get_current_task_btf()->thread_pid->level;
	info.pid = task_pid(host, task);
	mark = task_mark(task, info.pid);

	info.parent = task_pid(host, BPF_CORE_READ(task, real_parent));
	info.started_by_systemd = scan_short_name(BPF_CORE_READ(task, real_parent)) == SYSTEMD_NAME;
	info.reaper = reaper_find(host, task);
	info.start_ticks = compat_start_ticks(task);
	info.age_ns = growth_since_ns(task->group_leader->start_time, bpf_ktime_get_ns());
	info.cgroup_id = task_cgroup_id(task);
	info.uid = BPF_CORE_READ(task, real_cred, uid.val);
	info.oom_score_adj = task->signal->oom_score_adj;
	info.excluded = task_is_excluded(host, task, info.pid);
	info.outside = !task_is_guarded(task);
	info.has_terminal = task->signal->tty != NULL;
	info.paused = bpf_map_lookup_elem(&hw_paused, &info.pid) != NULL;
	info.is_parked =
		task->ptrace && task_pid(host, BPF_CORE_READ(task, parent)) == host->daemon_pid;
	info.stop = mark ? mark->stop : 0;
	info.is_fork = (task->flags & PF_FORKNOEXEC) != 0;
	info.is_init = info.pid > 1 && compat_pid_at(task, task->thread_pid->level, &inode) == 1;
	info.is_subreaper = reaper_is_subreaper(task);
	info.exiting = (task->flags & PF_EXITING) != 0;
	bpf_probe_read_kernel_str(info.name, sizeof(info.name), task->group_leader->comm);
	if (mm && mm->owner == task)
		scan_measure(host, task, mm, &info);

	bpf_seq_write(context->meta->seq, &info, sizeof(info));
	return 0;
}

/* Lists each descriptor of a memfd, or of a deleted file in tmpfs. */
SEC("iter/task_file")
int hwd_files(struct bpf_iter__task_file *context)
{
	const struct task_struct *task = context->task;
	const struct file *file = context->file;
	const struct hw_host *host = host_get();
	struct hw_file_info info = {};
	const struct inode *inode;

	if (!task || !file || !host)
		return 0;

	inode = BPF_CORE_READ(file, f_inode);
	if (!files_describe(inode, &info))
		return 0;

	info.pid = task_pid(host, task);
	info.writer_cgroup_id = files_other_writer(inode, task);
	bpf_seq_write(context->meta->seq, &info, sizeof(info));
	return 0;
}
