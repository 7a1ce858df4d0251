#include "daemon/sensor/scanner.h"

#include <sys/mman.h>

#include "base/clock.h"

/* Just under the idle interval, so that an idle daemon scans each time that it wakes. */
#define MIN_INTERVAL_NS (2500 * MS_NS)
#define MAX_INTERVAL_NS (60 * SECOND_NS)

/* Scans take at most 1/100 of a CPU on a quiet host, and 1/10 while memory moves fast. */
#define QUIET_COST_FACTOR 100
#define BUSY_COST_FACTOR 10

struct scanner *scanner_new(const struct daemon_bpf *bpf, int proc_fd, const char *guarded)
{
	struct scanner *scanner = mmap(NULL, sizeof(*scanner), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (scanner == MAP_FAILED)
		return NULL;

	madvise(scanner, sizeof(*scanner), MADV_DONTFORK);
	scanner->processes.bpf = bpf;
	scanner->processes.proc_fd = proc_fd;
	cgroup_list_open(&scanner->cgroups, proc_fd, guarded);
	return scanner;
}

void scanner_free(struct scanner *scanner)
{
	if (!scanner)
		return;

	fd_close(&scanner->cgroups.top_fd);
	munmap(scanner, sizeof(*scanner));
}

void scanner_set_rules(struct scanner *scanner, const struct scanner_rules *rules)
{
	scanner->rules = *rules;
	scanner->processes.filters = rules->filters;
	scanner->processes.small_bytes = rules->significant_bytes / 2;
	scanner->cgroups.rules = rules->cgroups;
	daemon_bpf_host(scanner->processes.bpf)->asks_cgroups =
		cgroup_rules_have_key(&rules->cgroups, KEY_PAUSE) && scanner->cgroups.top_fd >= 0;
	scanner->scanned_ns = 0;
	scanner->cgroups.small_bytes = rules->significant_bytes / 16;
}

bool scanner_is_due(const struct scanner *scanner, const struct scan_request *request)
{
	uint64_t free_bytes = request->available_bytes + request->swap_free_bytes;
	uint64_t moved_bytes =
		MAX(free_bytes, scanner->free_bytes) - MIN(free_bytes, scanner->free_bytes);
	uint64_t elapsed_ns = clock_now_ns() - scanner->scanned_ns;

	if (moved_bytes >= scanner->rules.significant_bytes / 2 &&
	    elapsed_ns >= BUSY_COST_FACTOR * scanner->cost_ns)
		return true;

	return elapsed_ns >=
	       MIN(MAX(QUIET_COST_FACTOR * scanner->cost_ns, MIN_INTERVAL_NS), MAX_INTERVAL_NS);
}

static void scanner_add_file(void *context, const struct hw_file_info *info)
{
	struct scanner *scanner = context;
	size_t holder = scan_find_process(&scanner->scan, info->pid);
	size_t writer = cgroup_list_find(&scanner->cgroups, info->writer_cgroup_id);

	/* The writer's cgroup is not listed if it is the root, or is empty by now. */
	if (info->writer_cgroup_id && writer == ID_MAP_NONE)
		writer = 0;
	if (holder != ID_MAP_NONE)
		holdings_add(&scanner->holdings, &scanner->scan,
			     (struct holding){ .id = info->id,
					       .bytes = (uint64_t)info->bytes,
					       .writer = (uint16_t)writer,
					       .holder = (uint16_t)holder });
}

/* This visits every descriptor on the host, so it is done only for a decision. */
static void scanner_book_files(struct scanner *scanner)
{
	for (size_t i = 0; i < scanner->scan.process_count; i++) {
		const struct process_record *process = &scanner->scan.processes[i];

		if (process->raw.segment_id)
			scanner_add_file(
				scanner,
				&(struct hw_file_info){ .id = process->raw.segment_id,
							.bytes = (__s64)process->raw.segment_bytes,
							.pid = (__u32)process->pid });
	}
	daemon_bpf_for_each_file(scanner->processes.bpf, scanner_add_file, scanner);
	holdings_book(&scanner->holdings, &scanner->scan);
}

static void scanner_allow_pauses(const struct scanner *scanner)
{
	const struct daemon_bpf *bpf = scanner->processes.bpf;
	const struct scan *scan = &scanner->scan;

	for (size_t i = 0; daemon_bpf_host(bpf)->asks_cgroups && i < scan->cgroup_count; i++)
		daemon_bpf_set_pausable(bpf, scan->cgroups[i].id,
					!scan->cgroups[i].raw.never_pauses);
}

int scanner_scan(struct scanner *scanner, const struct scan_request *request)
{
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = clock_now_ns();
	const struct scanner_rules *rules = &scanner->rules;
	struct scan *scan = &scanner->scan;
	int err;

	scan_clear(scan);
	scanner->processes.elapsed_ns =
		scanner->growth.time_ns ? now_ns - scanner->growth.time_ns : 0;
	err = process_list_read(&scanner->processes, scan);
	if (err) {
		scan_clear(scan);
		return err;
	}

	cgroup_list_read(&scanner->cgroups,
			 &(struct cgroup_list_request){ .available_bytes = request->available_bytes,
							.has_swap = request->swap_free_bytes != 0,
							.is_for_policy = request->is_for_policy },
			 scan);
	scanner_allow_pauses(scanner);
	scan_index_processes(scan);
	if (request->is_for_policy)
		process_list_check_reapers(&scanner->processes, scan);

	growth_update(&scanner->growth, scan, now_ns, rules->significant_bytes);
	curves_update(&scanner->curves, scan, now_ns);
	forecasts_update(&scanner->forecasts, &scanner->history, scan,
			 (struct history_update){ .now_ns = now_ns,
						  .total_bytes = rules->total_bytes,
						  .room_bytes = request->room_bytes,
						  .warn_after_ns = rules->warn_after_ns },
			 rules->significant_bytes);
	if (request->is_for_policy)
		scanner_book_files(scanner);

	scanner->free_bytes = request->available_bytes + request->swap_free_bytes;
	scanner->scanned_ns = clock_now_ns();
	scanner->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	return 0;
}
