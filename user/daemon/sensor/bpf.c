#include "daemon/sensor/bpf.h"

#include <bpf/bpf.h>

#include "base/log.h"
#include "host/bpf_loader.h"

#include "hw_guard.skel.h"

struct probe {
	struct probe_config config;
	struct hw_guard *skeleton;
	struct hw_host *host;
	struct ring_buffer *ring;
	enum cause cause;
};

static const char *const optional_programs[] = {
	"hwd_page_fault",
	"hwd_page_alloc",
	"hwd_lru_insert",
	"hwd_direct",
	"hwd_kswapd",
	"hwd_memcg",
	NULL,
};

static struct bpf_object *probe_open_skeleton(void *context, const struct bpf_host_settings *host)
{
	struct probe *probe = context;
	uint32_t max_processes = probe->config.max_processes;
	struct hw_guard *skeleton;

	hw_guard__destroy(probe->skeleton);
	skeleton = probe->skeleton = hw_guard__open();
	if (!skeleton)
		return NULL;

	skeleton->rodata->pid_namespace_inode = host->pid_namespace_inode;
	skeleton->rodata->page_shift = host->page_shift;
	skeleton->rodata->guarded_cgroup_id = probe->config.cgroup_id;
	if (bpf_map__set_max_entries(skeleton->maps.hw_tasks, max_processes) ||
	    bpf_map__set_max_entries(skeleton->maps.hw_marks, max_processes) ||
	    bpf_map__set_max_entries(skeleton->maps.hw_paused, max_processes))
		return NULL;

	return skeleton->obj;
}

static int probe_on_record(void *context, void *record, UNUSED size_t size)
{
	struct probe *probe = context;

	probe->cause = *(const enum cause *)record;
	return 0;
}

static int probe_load(const struct probe_config *config, struct probe *probe)
{
	int err;

	probe->config = *config;
	err = bpf_loader_load(&(struct bpf_loader){ .proc_fd = config->proc_fd,
						    .open = probe_open_skeleton,
						    .context = probe,
						    .optional_programs = optional_programs });
	if (err)
		return err;

	probe->host = bpf_loader_map_array(probe->skeleton->maps.hw_host);
	probe->ring = ring_buffer__new(bpf_map__fd(probe->skeleton->maps.hw_wakeups),
				       probe_on_record, probe, NULL);
	if (!probe->host || !probe->ring)
		return last_error();

	*probe->host = (struct hw_host){ .wake_bytes = HW_HOST_NO_LINE,
					 .line_bytes = HW_HOST_NO_LINE,
					 .reclaim_interval_ns = SECOND_NS,
					 .daemon_pid = (__u32)getpid() };
	return hw_guard__attach(probe->skeleton);
}

int probe_open(const struct probe_config *config, struct probe **probe)
{
	int err;

	*probe = calloc(1, sizeof(**probe));
	err = *probe ? probe_load(config, *probe) : -ENOMEM;
	return err ? log_errno(err, "%s", bpf_loader_explain_failure(err)) : 0;
}

void probe_close(struct probe *probe)
{
	if (probe && probe->skeleton) {
		bpf_loader_unmap_array(probe->skeleton->maps.hw_host, probe->host);
		ring_buffer__free(probe->ring);
		hw_guard__destroy(probe->skeleton);
	}
	free(probe);
}

struct hw_host *probe_host(const struct probe *probe)
{
	return probe->host;
}

int probe_wake_fd(const struct probe *probe)
{
	return ring_buffer__epoll_fd(probe->ring);
}

enum cause probe_take_cause(struct probe *probe)
{
	probe->cause = CAUSE_NONE;
	ring_buffer__consume(probe->ring);
	return probe->cause;
}

int probe_for_each_resident(const struct probe *probe, probe_visitor *visitor, void *context)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(probe->skeleton->links.hwd_census));
	struct hw_resident residents[128];
	ssize_t size;

	if (fd < 0)
		return fd;

	while ((size = TEMP_FAILURE_RETRY(read(fd, residents, sizeof(residents)))) > 0) {
		for (size_t i = 0; i < (size_t)size / sizeof(*residents); i++)
			visitor(context, &residents[i]);
	}
	return size ? last_error() : 0;
}

void probe_mark(const struct probe *probe, pid_t pid, uint64_t start_ticks, int64_t kill_bytes)
{
	const struct hw_mark mark = { .start_ticks = start_ticks, .kill_bytes = kill_bytes };

	bpf_map_update_elem(bpf_map__fd(probe->skeleton->maps.hw_marks), &pid, &mark, BPF_ANY);
}

void probe_clear_exemptions(const struct probe *probe)
{
	int fd = bpf_map__fd(probe->skeleton->maps.hw_marks);
	struct hw_mark mark;
	pid_t pid = 0;

	/* After a key that has been deleted, the walk starts again. */
	while (!bpf_map_get_next_key(fd, &pid, &pid)) {
		if (!bpf_map_lookup_elem(fd, &pid, &mark) && mark.kill_bytes == HW_HOST_NO_LINE)
			bpf_map_delete_elem(fd, &pid);
	}
}

int probe_paused_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->skeleton->maps.hw_paused);
}

int probe_host_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->skeleton->maps.hw_host);
}
