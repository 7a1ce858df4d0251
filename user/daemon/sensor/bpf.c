#include "daemon/sensor/bpf.h"

#include <bpf/bpf.h>
#include <sys/sysinfo.h>

#include "base/log.h"
#include "host/bpf_loader.h"
#include "host/bpf_refusal.h"

#include "hw_guard.skel.h"

struct daemon_bpf {
	struct daemon_bpf_config config;
	struct hw_guard *skeleton;
	struct hw_host *host;
	struct ring_buffer *ring;
	enum cause cause;
};

static const char *const optional_programs[] = {
	"hwd_page_fault", "hwd_page_alloc", "hwd_lru_insert", "hwd_direct",
	"hwd_kswapd",	  "hwd_memcg",	    "hwd_oom_victim", NULL,
};

static const char *const fault_hooks[] = { "hwd_rss_stat", "hwd_lru_insert", "hwd_page_fault",
					   "hwd_page_alloc", NULL };

/* The kernel's per-CPU RSS counters move in steps of this many pages. */
#define RSS_STEP_PAGES(cpus) MAX(32, 2 * (cpus))

/* A server's new connection takes less than this. */
#define FAST_GROWER_BYTES (3 * MIB)

int64_t daemon_bpf_fast_grower_bytes(uint64_t cpus, uint32_t page_shift)
{
	return (int64_t)MAX(FAST_GROWER_BYTES, 3 * RSS_STEP_PAGES(cpus) << page_shift);
}

static struct bpf_object *daemon_bpf_open_skeleton(void *context,
						   const struct bpf_host_settings *host)
{
	struct daemon_bpf *bpf = context;
	uint32_t max_processes = bpf->config.max_processes;
	struct hw_guard *skeleton;

	hw_guard__destroy(bpf->skeleton);
	skeleton = bpf->skeleton = hw_guard__open();
	if (!skeleton)
		return NULL;

	skeleton->rodata->pid_namespace_inode = host->pid_namespace_inode;
	skeleton->rodata->page_shift = host->page_shift;
	skeleton->rodata->fast_grower_bytes =
		daemon_bpf_fast_grower_bytes((uint64_t)get_nprocs(), host->page_shift);
	skeleton->rodata->guarded_cgroup_id = bpf->config.cgroup_id;
	if (bpf_map__set_max_entries(skeleton->maps.hw_tasks, max_processes) ||
	    bpf_map__set_max_entries(skeleton->maps.hw_marks, max_processes) ||
	    bpf_map__set_max_entries(skeleton->maps.hw_paused, max_processes))
		return NULL;

	return skeleton->obj;
}

static int daemon_bpf_on_record(void *context, void *record, UNUSED size_t size)
{
	struct daemon_bpf *bpf = context;

	bpf->cause = *(const enum cause *)record;
	return 0;
}

static int daemon_bpf_load(const struct daemon_bpf_config *config, struct daemon_bpf *bpf)
{
	int err;

	bpf->config = *config;
	err = bpf_loader_load(&(struct bpf_loader){ .proc_fd = config->proc_fd,
						    .open = daemon_bpf_open_skeleton,
						    .context = bpf,
						    .optional_programs = optional_programs });
	if (err)
		return err;

	bpf->host = bpf_loader_map_array(bpf->skeleton->maps.hw_host);
	bpf->ring = ring_buffer__new(bpf_map__fd(bpf->skeleton->maps.hw_wakeups),
				     daemon_bpf_on_record, bpf, NULL);
	if (!bpf->host || !bpf->ring)
		return last_error();

	*bpf->host = (struct hw_host){ .wake_bytes = HW_HOST_NO_LINE,
				       .line_bytes = HW_HOST_NO_LINE,
				       .kernel_wake_bytes = HW_HOST_NO_LINE,
				       .reclaim_interval_ns = SECOND_NS,
				       .daemon_pid = (__u32)getpid(),
				       .tick = { .spare_step_bytes = HW_HOST_NO_LINE,
						 .shmem_step_bytes = HW_HOST_NO_LINE,
						 .has_fault_hooks = true } };

	/* The fault hooks are attached too, so that a refusal shows at the start. */
	return hw_guard__attach(bpf->skeleton);
}

int daemon_bpf_open(const struct daemon_bpf_config *config, struct daemon_bpf **bpf)
{
	const struct bpf_refusal *refusal;
	int err;

	*bpf = calloc(1, sizeof(**bpf));
	err = *bpf ? daemon_bpf_load(config, *bpf) : -ENOMEM;
	if (!err)
		return 0;

	refusal = bpf_refusal_find(err);
	return log_fail(err, "%s; fix: %s", refusal->cause, refusal->fix);
}

void daemon_bpf_close(struct daemon_bpf *bpf)
{
	if (bpf && bpf->skeleton) {
		bpf_loader_unmap_array(bpf->skeleton->maps.hw_host, bpf->host);
		ring_buffer__free(bpf->ring);
		hw_guard__destroy(bpf->skeleton);
	}
	free(bpf);
}

const void *daemon_bpf_object(size_t *size)
{
	return hw_guard__elf_bytes(size);
}

struct hw_host *daemon_bpf_host(const struct daemon_bpf *bpf)
{
	return bpf->host;
}

void daemon_bpf_set_fault_hooks(const struct daemon_bpf *bpf, bool attached)
{
	__u32 *has_hooks = &bpf->host->tick.has_fault_hooks;

	/* The tick watches until every hook is attached. */
	*has_hooks = false;
	*has_hooks = !bpf_loader_set_attached(bpf->skeleton->skeleton, fault_hooks, attached) &&
		     attached;
}

int daemon_bpf_wake_fd(const struct daemon_bpf *bpf)
{
	return ring_buffer__epoll_fd(bpf->ring);
}

enum cause daemon_bpf_take_cause(struct daemon_bpf *bpf)
{
	bpf->cause = CAUSE_NONE;
	ring_buffer__consume(bpf->ring);
	return bpf->cause;
}

int daemon_bpf_for_each_process(const struct daemon_bpf *bpf, daemon_bpf_visitor *visitor,
				void *context)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(bpf->skeleton->links.hwd_scan));
	struct hw_process_info infos[128];
	ssize_t size;

	if (fd < 0)
		return fd;

	while ((size = TEMP_FAILURE_RETRY(read(fd, infos, sizeof(infos)))) > 0) {
		for (size_t i = 0; i < (size_t)size / sizeof(*infos); i++)
			visitor(context, &infos[i]);
	}
	return size ? last_error() : 0;
}

int daemon_bpf_scan_processes(const struct daemon_bpf *bpf, daemon_bpf_visitor *visitor,
			      void *context)
{
	int err;

	bpf->host->scanning_thread = (__u32)gettid();
	err = daemon_bpf_for_each_process(bpf, visitor, context);
	bpf->host->scanning_thread = 0;
	return err;
}

int daemon_bpf_for_each_file(const struct daemon_bpf *bpf, daemon_bpf_file_visitor *visitor,
			     void *context)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(bpf->skeleton->links.hwd_files));
	struct hw_file_info infos[128];
	ssize_t size;

	if (fd < 0)
		return fd;

	/* The kernel returns EAGAIN after a million descriptors that gave no output. */
	while ((size = read(fd, infos, sizeof(infos))) > 0 ||
	       (size && (errno == EINTR || errno == EAGAIN))) {
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*infos); i++)
			visitor(context, &infos[i]);
	}
	return size ? last_error() : 0;
}

void daemon_bpf_set_pausable(const struct daemon_bpf *bpf, uint64_t cgroup_id, bool is_pausable)
{
	bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.hw_pausable), &cgroup_id,
			    &(__u32){ is_pausable }, BPF_ANY);
}

/* A name's bytes after its end are left from an earlier one on some kernels. */
void daemon_bpf_hold_name(const struct daemon_bpf *bpf, const char *name)
{
	char key[16] = "";

	snprintf(key, sizeof(key), "%s", name);
	bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.hw_held_names), key, &(__u32){ 1 },
			    BPF_NOEXIST);
	bpf->host->holds_names = true;
}

void daemon_bpf_hold_no_name(const struct daemon_bpf *bpf)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.hw_held_names);
	char key[16];

	bpf->host->holds_names = false;
	while (!bpf_map_get_next_key(fd, NULL, key) && !bpf_map_delete_elem(fd, key))
		;
}

int daemon_bpf_take_arrival(const struct daemon_bpf *bpf, pid_t *pid)
{
	return bpf_map_lookup_and_delete_elem(bpf_map__fd(bpf->skeleton->maps.hw_arrivals), NULL,
					      pid);
}

int daemon_bpf_read_oom_kill(const struct daemon_bpf *bpf, uint64_t number,
			     struct hw_oom_kill *kill)
{
	return bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.hw_oom_kills),
				   &(__u32){ (__u32)(number % HW_OOM_KILLS) }, kill);
}

int daemon_bpf_read_paused_call(const struct daemon_bpf *bpf, struct hw_paused_call *call)
{
	return bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.hw_paused_call), &(__u32){ 0 },
				   call);
}

int daemon_bpf_mark(const struct daemon_bpf *bpf, pid_t pid, const struct hw_mark *mark)
{
	return bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.hw_marks), &pid, mark, BPF_ANY);
}

uint32_t daemon_bpf_stop_of(const struct daemon_bpf *bpf, pid_t pid)
{
	struct hw_mark mark = { 0 };

	bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.hw_marks), &pid, &mark);
	return mark.stop;
}

void daemon_bpf_exempt(const struct daemon_bpf *bpf, pid_t pid, uint64_t start_ticks)
{
	daemon_bpf_mark(
		bpf, pid,
		&(struct hw_mark){ .start_ticks = start_ticks, .kill_bytes = HW_HOST_NO_LINE });
}

void daemon_bpf_clear_marks(const struct daemon_bpf *bpf, uint32_t stop)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.hw_marks);
	struct hw_mark mark;
	pid_t pid, next = 0;
	int err = bpf_map_get_next_key(fd, NULL, &pid);

	/* The next key is fetched first, because after a deleted key the walk would start again. */
	for (; !err; pid = next) {
		err = bpf_map_get_next_key(fd, &pid, &next);
		if (!bpf_map_lookup_elem(fd, &pid, &mark) && mark.stop == stop)
			bpf_map_delete_elem(fd, &pid);
	}
}

int daemon_bpf_parks_fd(const struct daemon_bpf *bpf)
{
	return bpf_map__fd(bpf->skeleton->maps.hw_parks);
}

int daemon_bpf_paused_fd(const struct daemon_bpf *bpf)
{
	return bpf_map__fd(bpf->skeleton->maps.hw_paused);
}

int daemon_bpf_host_fd(const struct daemon_bpf *bpf)
{
	return bpf_map__fd(bpf->skeleton->maps.hw_host);
}
