#include "brake/page_out.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "brake/forced_call.h"
#include "brake/takeover.h"
#include "host/cgroup/group.h"
#include "host/keyfile.h"
#include "host/mapping.h"
#include "host/tree.h"
#include "host/zram.h"

/*
 * A page that has left a process still takes memory until it is written. So this much goes at a
 * time, and the next waits for the device.
 */
#define STEP_BYTES (16 * MIB)
#define WRITE_CHECK_US 2000
#define WRITE_STALL_NS (200 * MS_NS)

/* Less than this is not worth a call, or holding a process. */
#define LEAST_BYTES MIB

/* memory.reclaim is tried for this part of a job or more, and may spend a round in vain. */
#define WORTHWHILE_DIVISOR 8
#define FRUITLESS_ROUNDS 3

struct range {
	uint64_t start, end, step_bytes;
};

struct target {
	struct page_out *page_out;
	int pidfd;
	struct forced_call *forced; /* NULL for process_madvise() */
	uint64_t vdso_address;
	struct range *ranges;
	size_t count;
};

static uint64_t page_out_read_writeback_bytes(int proc_fd)
{
	char text[KEYFILE_BYTES];

	return file_read(proc_fd, "meminfo", text, sizeof(text)) ? 0 :
								   keyfile_value(text, "Writeback");
}

/* The host's figure includes other programs' files, so the wait ends when it no longer falls. */
static void page_out_await_writes(const struct page_out *page_out)
{
	uint64_t least_bytes = UINT64_MAX, fell_ns = clock_now_ns(), bytes;

	while ((bytes = page_out_read_writeback_bytes(page_out->proc_fd)) > LEAST_BYTES &&
	       !page_out->is_cancelled && clock_now_ns() - fell_ns < WRITE_STALL_NS) {
		fell_ns = bytes < least_bytes ? clock_now_ns() : fell_ns;
		least_bytes = MIN(least_bytes, bytes);
		usleep(WRITE_CHECK_US);
	}
}

static struct usage page_out_measure(const struct page_out *page_out)
{
	struct usage_scan scan = { .part.is_single = page_out->is_single };
	struct usage usage = { 0 };

	if (page_out->is_single || cgroup_measure(page_out->cgroup_fd, &usage))
		usage_scan(page_out->proc_fd, page_out->pid, &scan, &usage);
	free(scan.processes);
	return usage;
}

static uint64_t page_out_read_compressed_bytes(const struct page_out *page_out)
{
	return zram_read_total_bytes(page_out->proc_fd, page_out->cgroup_fd < 0);
}

static uint64_t page_out_swap_bytes(const struct usage *usage)
{
	return MAX(usage->swap_bytes, usage->swapped_bytes);
}

/* A cgroup's usage lags, and its swap does not rise for pages that have been there before. */
static void page_out_note_progress(struct page_out *page_out)
{
	struct usage now = page_out_measure(page_out);
	uint64_t moved_bytes, kept_bytes;

	page_out_await_writes(page_out);
	kept_bytes = saturating_sub(page_out_read_compressed_bytes(page_out),
				    page_out->compressed_bytes);
	moved_bytes = MAX(
		saturating_sub(page_out->usage.bytes, now.bytes),
		saturating_sub(page_out_swap_bytes(&now), page_out_swap_bytes(&page_out->usage)));
	page_out->moved_bytes = MAX(page_out->moved_bytes, moved_bytes);
	page_out->kept_bytes = MIN(kept_bytes, page_out->moved_bytes);
}

/* Moving what cannot be compressed to zram would only cost time. */
static bool page_out_goes_on(const struct page_out *page_out)
{
	return !page_out->is_cancelled && (page_out->moved_bytes < STEP_BYTES ||
					   page_out->kept_bytes < page_out->moved_bytes / 10 * 9);
}

/*
 * For shmem that no process maps, which madvise() cannot reach. It is not asked for anonymous
 * pages: Linux 6.12 can then spin in the write for a minute, and go on evicting a job that has
 * resumed. The file came in Linux 5.19.
 */
static void page_out_reclaim(struct page_out *page_out)
{
	uint64_t least_bytes = UINT64_MAX, charged_bytes;

	for (int fruitless = 0; fruitless < FRUITLESS_ROUNDS && page_out_goes_on(page_out);) {
		struct usage now = page_out_measure(page_out);
		uint64_t bytes = MIN(now.shmem_bytes, now.bytes);
		int err;

		if (bytes < MAX(page_out->usage.bytes / WORTHWHILE_DIVISOR, LEAST_BYTES))
			return;

		err = cgroup_write_bytes(page_out->cgroup_fd, "memory.reclaim",
					 MIN(bytes, STEP_BYTES));
		page_out_note_progress(page_out);
		if ((err && err != -EAGAIN) ||
		    keyfile_read_number(page_out->cgroup_fd, "memory.current", &charged_bytes))
			return;

		fruitless = charged_bytes + LEAST_BYTES < least_bytes ? 0 : fruitless + 1;
		least_bytes = MIN(least_bytes, charged_bytes);
	}
}

/* A mapping with few pages in it goes in larger steps, since it may span terabytes. */
static void page_out_add_range(struct target *target, const struct mapping *mapping,
			       uint64_t held_bytes)
{
	struct range *ranges = array_make_room(target->ranges, target->count, sizeof(*ranges));
	uint64_t steps = howmany(held_bytes, STEP_BYTES);

	if (!ranges)
		return;

	target->ranges = ranges;
	ranges[target->count++] =
		(struct range){ mapping->start, mapping->end,
				MIN(roundup((mapping->end - mapping->start) / steps, STEP_BYTES),
				    GIB) };
}

/* Returns how much the process holds in the ranges. */
static uint64_t page_out_find_ranges(struct target *target, pid_t thread)
{
	AUTO_FCLOSE FILE *smaps = mapping_open(target->page_out->proc_fd, thread, "smaps");
	uint64_t total_bytes = 0, bytes;
	struct mapping mapping = { 0 };
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (smaps && getline(&line, &size, smaps) > 0) {
		struct mapping next;

		if (mapping_parse(line, &next)) {
			mapping = next;
			if (!strcmp(next.path, "[vdso]"))
				target->vdso_address = next.start;
		} else if (!keyfile_find(line,
					 mapping.is_shared && mapping.is_writable ? "Rss" :
										    "Anonymous",
					 &bytes) &&
			   bytes) {
			page_out_add_range(target, &mapping, bytes);
			total_bytes += bytes;
		}
	}
	return total_bytes;
}

static int page_out_advise(const struct target *target, uint64_t start, uint64_t bytes)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec range = { (void *)start, bytes };

	if (target->forced)
		return (int)forced_call_make(
			target->forced, SYS_madvise,
			(uint64_t[FORCED_CALL_ARGUMENTS]){ start, bytes, MADV_PAGEOUT });

	return process_madvise(target->pidfd, &range, 1, MADV_PAGEOUT, 0) < 0 ? last_error() : 0;
}

/* A range that is locked or has gone gives an error of its own, which concerns no other. */
static int page_out_advise_all(const struct target *target)
{
	for (const struct range *range = target->ranges; range < target->ranges + target->count;
	     range++) {
		for (uint64_t at = range->start;
		     at < range->end && page_out_goes_on(target->page_out);
		     at += range->step_bytes) {
			int err = page_out_advise(target, at,
						  MIN(range->end - at, range->step_bytes));

			if (err == -EPERM || err == -EACCES || err == -ENOSYS || err == -ESRCH)
				return err;
			if (!err && range->end - range->start >= LEAST_BYTES)
				page_out_note_progress(target->page_out);
		}
	}
	return 0;
}

/* A seccomp filter of the process's own might kill it for the call. */
static bool page_out_has_own_filter(int proc_fd, pid_t pid)
{
	char name[32], theirs[KEYFILE_BYTES], ours[KEYFILE_BYTES];

	snprintf(name, sizeof(name), "%d/status", pid);
	return file_read(proc_fd, name, theirs, sizeof(theirs)) ||
	       file_read(proc_fd, "self/status", ours, sizeof(ours)) ||
	       keyfile_value(theirs, "Seccomp") != keyfile_value(ours, "Seccomp") ||
	       keyfile_value(theirs, "Seccomp_filters") != keyfile_value(ours, "Seccomp_filters");
}

static void page_out_from_inside(struct target *target, const struct process *process)
{
	struct page_out *page_out = target->page_out;
	CLEANUP(takeover_free)
	struct takeover takeover = { .parking = page_out->parking,
				     .proc_fd = page_out->proc_fd,
				     .process = *process };
	struct forced_call forced;

	if (parking_obstacle(page_out->parking) || process->stopped ||
	    page_out_has_own_filter(page_out->proc_fd, process->pid))
		return;

	if (!takeover_begin(&takeover) &&
	    !forced_call_begin(&forced, process->pid, target->vdso_address)) {
		target->forced = &forced;
		page_out_advise_all(target);
		target->forced = NULL;
		forced_call_end(&forced);
	}
	takeover_give_back(&takeover, page_out->group);
	page_out->was_disturbed |= takeover.was_disturbed;
}

static void page_out_process(struct page_out *page_out, const struct process *process)
{
	AUTO_CLOSE int pidfd = pidfd_open(process->pid, 0);
	struct target target = { .page_out = page_out, .pidfd = pidfd };

	if (pidfd >= 0 && page_out_find_ranges(&target, process->thread) >= LEAST_BYTES &&
	    page_out_advise_all(&target))
		page_out_from_inside(&target, process);
	free(target.ranges);
}

static void page_out_move(struct page_out *page_out)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	(page_out->is_single ? tree_list_only : tree_list)(page_out->proc_fd, page_out->pid, &list);
	for (size_t i = 0; i < list.count && page_out_goes_on(page_out); i++)
		page_out_process(page_out, &list.at[i]);
	if (page_out->cgroup_fd >= 0 && !page_out->is_single)
		page_out_reclaim(page_out);
}

void page_out_run(struct page_out *page_out)
{
	char limit[32];
	bool is_lifted = page_out->lifts_swap_limit && page_out->cgroup_fd >= 0 &&
			 !file_read(page_out->cgroup_fd, "memory.swap.max", limit, sizeof(limit)) &&
			 !cgroup_write(page_out->cgroup_fd, "memory.swap.max", "max");

	page_out->usage = page_out_measure(page_out);
	page_out->compressed_bytes = page_out_read_compressed_bytes(page_out);
	page_out_move(page_out);
	if (is_lifted)
		cgroup_write(page_out->cgroup_fd, "memory.swap.max", limit);
	page_out_note_progress(page_out);
}

/* Newer kernels allow process_madvise() on oneself, so this tries it on a child. */
static bool page_out_may_advise_others(void)
{
	pid_t child = fork();
	AUTO_CLOSE int pidfd = child > 0 ? pidfd_open(child, 0) : -1;
	bool is_allowed;

	if (!child)
		_exit(pause());

	is_allowed = !process_madvise(pidfd, &(struct iovec){ 0 }, 1, MADV_PAGEOUT, 0);
	if (child > 0 && !kill(child, SIGKILL))
		waitpid(child, NULL, 0);
	return is_allowed;
}

const char *page_out_means(bool has_cgroups)
{
	bool can_reclaim = has_cgroups && !access("/sys/fs/cgroup/memory.reclaim", F_OK);

	if (page_out_may_advise_others())
		return can_reclaim ? "process_madvise() and memory.reclaim" : "process_madvise()";
	if (!seize_find_obstacle())
		return can_reclaim ? "the job's own madvise() and memory.reclaim" :
				     "the job's own madvise()";

	return can_reclaim ? "memory.reclaim" : NULL;
}
