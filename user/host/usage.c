#include "host/usage.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "host/keyfile.h"
#include "host/lazy_pages.h"
#include "host/locked_files.h"
#include "host/tree.h"

/* How often a walk is repeated while processes exit under it. */
#define WALK_TRIES 3

struct rss {
	uint64_t anon_bytes, shmem_bytes, file_bytes, size_bytes, swapped_bytes;
	/* the most file pages that it can have locked, or 0 if that is little */
	uint64_t locked_bytes;
};

/* What a walk has added up so far. */
struct walk_sum {
	uint64_t anon_bytes, forked_anon_bytes,
		shmem_bytes;	     /* PSS. The second is part of the first */
	uint64_t largest_anon_bytes; /* the RSS of one process */
	uint64_t hidden_anon_bytes;  /* of processes that have called exec and cannot be walked */
	uint64_t single_bytes; /* of the processes that are measured singly, without locked files */
	uint64_t rss_bytes;
	struct locked_files *locked;
};

static int usage_read_file(int proc_fd, pid_t thread, const char *file, char *text)
{
	char name[48];

	snprintf(name, sizeof(name), "%d/%s", thread, file);
	return tree_ignore_exited(file_read(proc_fd, name, text, KEYFILE_BYTES));
}

/* All figures are 0 for a process that has gone. */
static int usage_read_rss(int proc_fd, pid_t thread, struct rss *rss)
{
	char text[KEYFILE_BYTES];
	int err = usage_read_file(proc_fd, thread, "status", text);

	*rss = (struct rss){ .anon_bytes = keyfile_value(text, "RssAnon"),
			     .shmem_bytes = keyfile_value(text, "RssShmem"),
			     .file_bytes = keyfile_value(text, "RssFile"),
			     .size_bytes = keyfile_value(text, "VmSize"),
			     .swapped_bytes = keyfile_value(text, "VmSwap") };
	rss->locked_bytes = MIN(keyfile_value(text, "VmLck"), rss->file_bytes);
	if (rss->locked_bytes <= USAGE_NOISE_BYTES)
		rss->locked_bytes = 0;
	return err;
}

/* Whether a process runs in its parent's address space, as after vfork. */
static bool usage_is_borrower(int proc_fd, const struct process *process)
{
	struct rss own, parent;
	long order;

	if (!process->forked)
		return false;

	order = syscall(SYS_kcmp, process->thread, process->parent, KCMP_VM, 0, 0);
	if (order >= 0 || errno == ESRCH)
		return !order;

	/*
	 * Containers forbid kcmp. Fork copies no file pages, so equal figures mean one address
	 * space.
	 */
	usage_read_rss(proc_fd, process->thread, &own);
	usage_read_rss(proc_fd, process->parent, &parent);
	return own.file_bytes == parent.file_bytes && own.size_bytes == parent.size_bytes &&
	       own.anon_bytes == parent.anon_bytes;
}

/*
 * A child of vfork gets its own address space at exec, and never the reverse. So such children are
 * dropped before any size is read.
 */
static int usage_list_owners(int proc_fd, pid_t root, const struct usage_part *part,
			     struct process_list *list)
{
	int err = part->is_single ? tree_list_only(proc_fd, root, list) :
				    tree_list_except(proc_fd, root, part->skipped, list);
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (!usage_is_borrower(proc_fd, &list->at[i]))
			list->at[kept++] = list->at[i];
	}
	list->count = kept;
	return err;
}

static int usage_compare_pids(const void *a, const void *b)
{
	return ((const struct scanned_process *)a)->process.pid -
	       ((const struct scanned_process *)b)->process.pid;
}

const struct scanned_process *usage_scan_find(const struct usage_scan *scan,
					      const struct process *process)
{
	const struct scanned_process key = { .process = *process };
	const struct scanned_process *found = scan->count ?
						      bsearch(&key, scan->processes, scan->count,
							      sizeof(key), usage_compare_pids) :
						      NULL;

	return found && found->process.start_ticks == process->start_ticks ? found : NULL;
}

/* RSS does not show a fork's copies of shared pages, but each has taken a fault. */
static uint64_t usage_most_copied_bytes(const struct scanned_process *before,
					const struct scanned_process *now)
{
	uint64_t faults = saturating_sub(now->process.faults, before ? before->process.faults : 0);

	return MIN((before ? before->own_bytes : 0) + faults * (uint64_t)getpagesize(),
		   now->rss_bytes);
}

/* Returns how much the process has grown. */
static uint64_t usage_compare_with_last(const struct usage_scan *last, struct scanned_process *now)
{
	const struct scanned_process *before = usage_scan_find(last, &now->process);

	if (!now->process.forked)
		now->own_bytes = now->rss_bytes;
	else if (before)
		now->own_bytes =
			saturating_sub(before->own_bytes + now->rss_bytes, before->rss_bytes);
	if (now->process.forked && (last->part.apart || last->part.is_single))
		now->own_bytes = MAX(now->own_bytes, usage_most_copied_bytes(before, now));
	return saturating_sub(now->own_bytes, before ? before->own_bytes : 0);
}

int usage_scan(int proc_fd, pid_t root, struct usage_scan *scan, struct usage *usage)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	int err = usage_list_owners(proc_fd, root, &scan->part, &list);
	AUTO_FREE struct scanned_process *processes = calloc(list.count + 1, sizeof(*processes));
	uint64_t shareable_bytes = 0, largest_bytes = 0, most_grown_bytes = 0;
	struct usage_scan new = { .part = scan->part, .grower = scan->grower };

	*usage = (struct usage){ 0 };
	err = err ?: processes ? 0 : -ENOMEM;
	for (size_t i = 0; !err && i < list.count; i++) {
		const struct process *process = &list.at[i];
		struct scanned_process *seen = &processes[new.count];
		uint64_t forked_bytes, grown_bytes;
		struct rss rss;

		err = usage_read_rss(proc_fd, process->thread, &rss);
		forked_bytes = process->forked ? rss.anon_bytes : 0;
		usage->shmem_bytes += rss.shmem_bytes;
		shareable_bytes += rss.shmem_bytes + rss.locked_bytes + forked_bytes;
		if (pid_set_has(scan->part.apart, process->pid)) {
			usage->bytes += forked_bytes;
			continue;
		}

		*seen = (struct scanned_process){
			*process, .rss_bytes = rss.anon_bytes + rss.shmem_bytes + rss.locked_bytes
		};
		grown_bytes = usage_compare_with_last(scan, seen);
		seen->grew = grown_bytes;
		if (grown_bytes > most_grown_bytes) {
			most_grown_bytes = grown_bytes;
			new.grower = *process;
		}
		usage->bytes += seen->rss_bytes;
		usage->swapped_bytes += rss.swapped_bytes;
		usage->locked_bytes += rss.locked_bytes;
		usage->file_bytes = MAX(usage->file_bytes, rss.file_bytes);
		largest_bytes = MAX(largest_bytes, rss.anon_bytes);
		new.count++;
		new.own_bytes += seen->own_bytes;
		new.certain_bytes += rss.anon_bytes - forked_bytes;
	}
	if (err)
		return err;

	usage->may_share = shareable_bytes > USAGE_NOISE_BYTES;
	usage->is_one_process =
		!shareable_bytes && usage->bytes <= largest_bytes + USAGE_NOISE_BYTES;
	if (!scan->part.apart && !scan->part.is_single)
		new.certain_bytes = MAX(new.certain_bytes, largest_bytes);
	qsort(processes, new.count, sizeof(*processes), usage_compare_pids);
	new.processes = TAKE(processes);
	free(scan->processes);
	*scan = new;
	return 0;
}

/* Without root, a setuid or undumpable process hides its page tables. Its shmem is left out. */
static void usage_add_hidden(const struct process *process, uint64_t anon_bytes,
			     struct walk_sum *sum)
{
	sum->largest_anon_bytes = MAX(sum->largest_anon_bytes, anon_bytes);
	sum->hidden_anon_bytes += process->forked ? 0 : anon_bytes;
}

static int usage_add_process(int proc_fd, const struct process *process,
			     const struct usage_walk_options *options, struct walk_sum *sum,
			     struct usage *usage)
{
	bool is_apart = pid_set_has(options->part.apart, process->pid);
	uint64_t anon_bytes, shmem_bytes, lazy_bytes;
	char text[KEYFILE_BYTES];
	int err = usage_read_file(proc_fd, process->thread, "smaps_rollup", text);
	struct rss rss = { 0 };

	if (options->discards_lazy_pages && keyfile_value(text, "LazyFree") > USAGE_NOISE_BYTES &&
	    !lazy_pages_discard(proc_fd, process->pid))
		err = usage_read_file(proc_fd, process->thread, "smaps_rollup", text);

	err = err ?: usage_read_rss(proc_fd, process->thread, &rss);
	sum->rss_bytes += rss.anon_bytes + rss.shmem_bytes;
	usage->file_bytes = MAX(usage->file_bytes, rss.file_bytes);
	if (keyfile_find(text, "Pss_Anon", &anon_bytes)) {
		usage->is_lower_bound |= rss.size_bytes > 0;
		anon_bytes = saturating_sub(rss.anon_bytes, options->max_lazy_bytes);
		usage_add_hidden(process, anon_bytes, sum);
		if ((is_apart || options->part.is_single) && !process->forked)
			sum->single_bytes += anon_bytes;
		return err;
	}

	if (!err && rss.locked_bytes && !is_apart)
		err = locked_files_add(sum->locked, proc_fd, process->thread);

	lazy_bytes = keyfile_value(text, "LazyFree");
	shmem_bytes = keyfile_value(text, "Pss_Shmem");
	anon_bytes = saturating_sub(anon_bytes, lazy_bytes);
	sum->anon_bytes += anon_bytes;
	sum->forked_anon_bytes += process->forked ? anon_bytes : 0;
	sum->shmem_bytes += shmem_bytes;
	sum->largest_anon_bytes =
		MAX(sum->largest_anon_bytes, saturating_sub(rss.anon_bytes, lazy_bytes));
	if (is_apart || options->part.is_single)
		sum->single_bytes +=
			shmem_bytes +
			(process->forked ? MIN(anon_bytes, keyfile_value(text, "Private_Dirty")) :
					   saturating_sub(rss.anon_bytes, lazy_bytes));
	usage->lazy_bytes += is_apart ? 0 : lazy_bytes;
	usage->repeated_bytes =
		MAX(usage->repeated_bytes, saturating_sub(rss.shmem_bytes, shmem_bytes));
	return err;
}

/*
 * Part of a PSS may have gone to a child that the list missed, so the sum is raised to the largest
 * RSS. That is done for anonymous pages only, because one process can map shmem several times.
 */
static uint64_t usage_total_bytes(const struct walk_sum *sum)
{
	/* A forked process may share its pages with a hidden one, so the two are not added. */
	uint64_t anon_bytes =
		sum->anon_bytes + saturating_sub(sum->hidden_anon_bytes, sum->forked_anon_bytes);

	return MAX(anon_bytes, sum->largest_anon_bytes) + sum->shmem_bytes;
}

/*
 * If a sharer exits during a walk, its part of each page is counted again in the processes read
 * later.
 */
static bool usage_has_shrunk(int proc_fd, const struct process_list *list,
			     const struct walk_sum *sum)
{
	uint64_t rss_bytes = 0;
	struct rss rss;

	for (size_t i = 0; i < list->count; i++) {
		usage_read_rss(proc_fd, list->at[i].thread, &rss);
		rss_bytes += rss.anon_bytes + rss.shmem_bytes;
	}
	return rss_bytes + USAGE_NOISE_BYTES < sum->rss_bytes;
}

int usage_walk(int proc_fd, pid_t root, const struct usage_walk_options *options,
	       struct usage *usage)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	uint64_t least_bytes = UINT64_MAX;

	for (int try = 0; try < WALK_TRIES; try++) {
		int err = usage_list_owners(proc_fd, root, &options->part, &list);
		CLEANUP(locked_files_free) struct locked_files locked = { 0 };
		struct walk_sum sum = { .locked = &locked };

		*usage = (struct usage){ 0 };
		for (size_t i = 0; !err && i < list.count; i++)
			err = usage_add_process(proc_fd, &list.at[i], options, &sum, usage);
		if (err)
			return err;

		usage->locked_bytes = locked_files_bytes(&locked);
		usage->bytes = usage->locked_bytes +
			       (options->part.is_single ?
					sum.single_bytes :
					saturating_sub(usage_total_bytes(&sum), sum.single_bytes));
		usage->shmem_bytes = sum.shmem_bytes;
		usage->exact = !usage->is_lower_bound;
		if (list.count < 2 || !usage_has_shrunk(proc_fd, &list, &sum))
			return 0;

		least_bytes = MIN(least_bytes, usage->bytes);
	}

	usage->bytes = least_bytes;
	return 0;
}
