#include "host/usage.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "host/keyfile.h"
#include "host/tree.h"

/* Sharing below this size is ignored, which keeps a shell's subshells cheap to measure. */
#define SHARED_NOISE_BYTES (2 * MIB)

/* How often to measure again when processes exit during a measurement. */
#define TRIES 3

struct rss {
	uint64_t anon_bytes, shmem_bytes, file_bytes, size_bytes;
};

struct rss_sum {
	uint64_t bytes;
	uint64_t largest_bytes;
	uint64_t shareable_bytes;
	uint64_t shmem_bytes; /* the most in one process */
	uint64_t file_bytes;
};

static int usage_read_file(int proc_fd, pid_t thread, const char *file, char *text)
{
	char name[48];

	snprintf(name, sizeof(name), "%d/%s", thread, file);
	return file_read(proc_fd, name, text, KEYFILE_BYTES);
}

/* All zero for a process that has gone. */
static struct rss usage_read_rss(int proc_fd, pid_t thread)
{
	char text[KEYFILE_BYTES];

	usage_read_file(proc_fd, thread, "status", text);
	return (struct rss){ .anon_bytes = keyfile_value(text, "RssAnon"),
			     .shmem_bytes = keyfile_value(text, "RssShmem"),
			     .file_bytes = keyfile_value(text, "RssFile"),
			     .size_bytes = keyfile_value(text, "VmSize") };
}

/* Whether a process runs in its parent's address space, as after vfork. */
static bool usage_is_vfork_child(int proc_fd, const struct process *process)
{
	struct rss own, parent;
	long order;

	if (!process->forked)
		return false;

	order = syscall(SYS_kcmp, process->thread, process->parent, KCMP_VM, 0, 0);
	if (order >= 0 || errno == ESRCH)
		return !order;

	/*
	 * Containers forbid kcmp(). fork() copies no file mappings' pages, so a child whose figures
	 * equal its parent's shares the address space.
	 */
	own = usage_read_rss(proc_fd, process->thread);
	parent = usage_read_rss(proc_fd, process->parent);
	return own.file_bytes == parent.file_bytes && own.size_bytes == parent.size_bytes &&
	       own.anon_bytes == parent.anon_bytes;
}

/*
 * Drops vfork children from the list. Call before reading any usage: a child can stop sharing its
 * parent's address space, but cannot start to.
 */
static void usage_drop_vfork_children(int proc_fd, struct process_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		if (!usage_is_vfork_child(proc_fd, &list->at[i]))
			list->at[kept++] = list->at[i];
	}
	list->count = kept;
}

static struct rss_sum usage_sum_rss(int proc_fd, const struct process_list *list)
{
	struct rss_sum sum = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		struct rss rss = usage_read_rss(proc_fd, list->at[i].thread);

		sum.bytes += rss.anon_bytes + rss.shmem_bytes;
		sum.largest_bytes = MAX(sum.largest_bytes, rss.anon_bytes + rss.shmem_bytes);
		sum.shareable_bytes += rss.shmem_bytes + (list->at[i].forked ? rss.anon_bytes : 0);
		sum.file_bytes = MAX(sum.file_bytes, rss.file_bytes);
		sum.shmem_bytes = MAX(sum.shmem_bytes, rss.shmem_bytes);
	}
	sum.shareable_bytes -= sum.shmem_bytes;
	return sum;
}

static void usage_sum_pss(int proc_fd, const struct process_list *list, struct usage *usage)
{
	uint64_t sum_bytes = 0, largest_bytes = 0, shmem_bytes = 0;
	char text[KEYFILE_BYTES];

	for (size_t i = 0; i < list->count; i++) {
		uint64_t pss_bytes, lazy_bytes = 0;
		struct rss rss;

		/* The PSS of a setuid or undumpable process is unreadable, so use RSS. */
		usage_read_file(proc_fd, list->at[i].thread, "smaps_rollup", text);
		rss = usage_read_rss(proc_fd, list->at[i].thread);
		if (keyfile_find(text, "Pss_Anon", &pss_bytes)) {
			pss_bytes = rss.anon_bytes + rss.shmem_bytes;
		} else {
			pss_bytes += keyfile_value(text, "Pss_Shmem");
			shmem_bytes += keyfile_value(text, "Pss_Shmem");
			lazy_bytes = keyfile_value(text, "LazyFree");
		}

		sum_bytes += saturating_sub(pss_bytes, lazy_bytes);
		largest_bytes = MAX(largest_bytes,
				    saturating_sub(rss.anon_bytes + rss.shmem_bytes, lazy_bytes));
		usage->has_lazy_pages |= lazy_bytes > SHARED_NOISE_BYTES;
	}

	/* PSS is too low if pages are shared with a child that the list missed, or another job. */
	usage->bytes = MAX(sum_bytes, largest_bytes);
	usage->shmem_bytes = MAX(usage->shmem_bytes, shmem_bytes);
	usage->exact = true;
}

int usage_measure(int proc_fd, pid_t root, bool exact, struct usage *usage)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	uint64_t least_bytes = UINT64_MAX;

	for (int try = 0; try < TRIES; try++) {
		int err = tree_list(proc_fd, root, &list);
		struct rss_sum sum;

		if (err)
			return err;

		usage_drop_vfork_children(proc_fd, &list);
		sum = usage_sum_rss(proc_fd, &list);
		*usage = (struct usage){ .bytes = sum.bytes,
					 .shmem_bytes = sum.shmem_bytes,
					 .file_bytes = sum.file_bytes };
		usage->is_one_process =
			!sum.shareable_bytes && sum.bytes <= sum.largest_bytes + SHARED_NOISE_BYTES;
		if (!exact && sum.shareable_bytes <= SHARED_NOISE_BYTES)
			return 0;

		/*
		 * If a process exits during the sum, its shared pages are counted again in the
		 * processes read later.
		 */
		usage_sum_pss(proc_fd, &list, usage);
		if (list.count < 2 ||
		    usage_sum_rss(proc_fd, &list).bytes + SHARED_NOISE_BYTES >= sum.bytes)
			return 0;

		least_bytes = MIN(least_bytes, usage->bytes);
	}
	usage->bytes = least_bytes;
	return 0;
}

uint64_t usage_read_lazy_count(int proc_fd)
{
	char text[KEYFILE_BYTES];
	uint64_t pages;

	if (file_read(proc_fd, "vmstat", text, sizeof(text)) ||
	    keyfile_find(text, "pglazyfree", &pages))
		return UINT64_MAX;

	return pages;
}
