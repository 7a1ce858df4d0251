/* The BPF source, and the only file that knows libbpf. Nothing is pinned: it all ends with us. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/log.h"
#include "host/process.h"
#include "sensor/source.h"

#include "hw_bpf.skel.h"

struct bpf_state {
	struct hw_bpf *skeleton;
	struct ring_buffer *rings;
	sd_event_source *wake;
};

/* With --verbose, libbpf and the verifier say why a load has failed. */
__attribute__((format(printf, 2, 0))) static int bpf_print(enum libbpf_print_level level,
							   const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || geteuid() || !log_wants(LOG_LEVEL_VERBOSE))
		return 0;

	return vfprintf(stderr, format, arguments);
}

static int bpf_configure(const struct sensor *sensor, struct hw_bpf *skeleton)
{
	struct stat namespace;

	if (fstatat(sensor->config.proc_fd, "self/ns/pid", &namespace, 0))
		return last_error();

	skeleton->rodata->pid_namespace_inode = namespace.st_ino;
	skeleton->rodata->page_shift = (__u32)__builtin_ctz((unsigned int)getpagesize());
	return bpf_map__set_max_entries(skeleton->maps.hw_jobs, sensor->config.slots) ?:
		       bpf_map__set_max_entries(skeleton->maps.hw_reapers, sensor->config.slots);
}

/* One missing hook would fail the whole load. These only make the guard quicker, so they may be. */
static void bpf_drop_missing_hooks(struct hw_bpf *skeleton)
{
	struct bpf_program *optional[] = {
		skeleton->progs.hw_page_fault, skeleton->progs.hw_page_alloc,
		skeleton->progs.hw_direct,     skeleton->progs.hw_kswapd,
		skeleton->progs.hw_memcg,      skeleton->progs.hw_oom_victim
	};
	struct btf *kernel = btf__load_vmlinux_btf();

	for (size_t i = 0; kernel && i < ARRAY_SIZE(optional); i++) {
		const char *hook = basename(bpf_program__section_name(optional[i]));
		char type[80];

		snprintf(type, sizeof(type), "btf_trace_%s", hook);
		if (btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0)
			continue;

		bpf_program__set_autoload(optional[i], false);
		log_line(LOG_LEVEL_VERBOSE, "this kernel has no %s tracepoint", hook);
	}
	btf__free(kernel);
}

static size_t bpf_array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

/* Children of the runner must not keep a way to write the lines. */
static void *bpf_map_array(const struct bpf_map *map)
{
	void *array = mmap(NULL, bpf_array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(map), 0);

	if (array == MAP_FAILED)
		return NULL;

	madvise(array, bpf_array_bytes(map), MADV_DONTFORK);
	return array;
}

static int bpf_open(struct sensor *sensor)
{
	struct bpf_state *state = calloc(1, sizeof(*state));
	int err;

	sensor->source_state = state;
	if (!state)
		return -ENOMEM;

	libbpf_set_print(bpf_print);
	state->skeleton = hw_bpf__open();
	if (!state->skeleton)
		return last_error();

	bpf_drop_missing_hooks(state->skeleton);
	err = bpf_configure(sensor, state->skeleton) ?: hw_bpf__load(state->skeleton);
	if (err)
		return err;

	sensor->total = bpf_map_array(state->skeleton->maps.hw_total);
	sensor->jobs = bpf_map_array(state->skeleton->maps.hw_jobs);
	if (!sensor->total || !sensor->jobs)
		return last_error();

	return hw_bpf__attach(state->skeleton);
}

static void bpf_close(struct sensor *sensor)
{
	struct bpf_state *state = TAKE(sensor->source_state);

	if (!state)
		return;

	if (sensor->total)
		munmap(TAKE(sensor->total), bpf_array_bytes(state->skeleton->maps.hw_total));
	if (sensor->jobs)
		munmap(TAKE(sensor->jobs), bpf_array_bytes(state->skeleton->maps.hw_jobs));
	sd_event_source_disable_unref(state->wake);
	ring_buffer__free(state->rings);
	hw_bpf__destroy(state->skeleton);
	free(state);
}

/* NULL for a record of an attempt that has ended since. */
static struct watch *bpf_event_watch(struct sensor *sensor, const struct hw_event *event)
{
	if (event->slot >= sensor->config.slots || !event->job ||
	    sensor->watches[event->slot].job != event->job)
		return NULL;

	return &sensor->watches[event->slot];
}

static int bpf_on_sample(void *context, void *record, UNUSED size_t size)
{
	const struct hw_event *event = record;
	struct sensor *sensor = context;
	struct watch *watch = bpf_event_watch(sensor, event);
	uint64_t usage_bytes = watch ? ledger_usage_bytes(&sensor->jobs[event->slot]) : 0;

	if (!watch || usage_bytes == watch->usage_bytes)
		return 0;

	watch->usage_bytes = usage_bytes;
	sensor->observer(sensor->context, (struct observation){ .kind = OBSERVED_SAMPLE,
								.job = watch->job,
								.usage_bytes = usage_bytes });
	return 0;
}

static int bpf_on_alarm(void *context, void *record, UNUSED size_t size)
{
	const struct hw_event *event = record;

	if (!event->job)
		round_request(context, event->cause);
	else if (bpf_event_watch(context, event))
		round_request(context, CAUSE_NONE);
	return 0;
}

static int bpf_on_wake(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		       void *context)
{
	const struct bpf_state *state = context;

	ring_buffer__consume(state->rings);
	return 0;
}

static int bpf_start(struct sensor *sensor, sd_event *loop)
{
	struct bpf_state *state = sensor->source_state;

	state->rings = ring_buffer__new(bpf_map__fd(state->skeleton->maps.hw_alarms), bpf_on_alarm,
					sensor, NULL);
	if (!state->rings)
		return last_error();

	return ring_buffer__add(state->rings, bpf_map__fd(state->skeleton->maps.hw_samples), bpf_on_sample, sensor) ?:
		       sd_event_add_io(loop, &state->wake, ring_buffer__epoll_fd(state->rings),
				       EPOLLIN, bpf_on_wake, state);
}

static int bpf_adopt(struct sensor *sensor, uint32_t slot, pid_t reaper, bool adopted)
{
	const struct bpf_state *state = sensor->source_state;
	int fd = bpf_map__fd(state->skeleton->maps.hw_reapers);

	return adopted ? bpf_map_update_elem(fd, &reaper, &slot, BPF_ANY) :
			 bpf_map_delete_elem(fd, &reaper);
}

/*
 * Exit deletes a note. So if it is still there after the pidfd is open, that is the same process.
 */
static void bpf_resume(const struct sensor *sensor, int braked_fd, pid_t pid)
{
	AUTO_CLOSE int pidfd = process_open(sensor->config.proc_fd, pid);

	if (!bpf_map_delete_elem(braked_fd, &pid) && pidfd >= 0 && !sensor->config.wake_only)
		pidfd_send_signal(pidfd, SIGCONT, NULL, 0);
}

static void bpf_lift_brake(struct sensor *sensor, uint32_t slot)
{
	CLEANUP(process_list_free) struct process_list braked = { 0 };
	const struct bpf_state *state = sensor->source_state;
	int fd = bpf_map__fd(state->skeleton->maps.hw_braked);
	struct process process = { 0 };
	struct hw_brake brake;

	/* Listed first, since one that is resumed may be braked, and turn up, again at once. */
	while (!bpf_map_get_next_key(fd, &process.pid, &process.pid)) {
		if (!bpf_map_lookup_elem(fd, &process.pid, &brake) && brake.slot == slot &&
		    process_list_add(&braked, &process))
			bpf_resume(sensor, fd, process.pid);
	}

	for (size_t i = 0; i < braked.count; i++)
		bpf_resume(sensor, fd, braked.at[i].pid);
}

static uint64_t bpf_interval_ns(UNUSED const struct sensor *sensor, UNUSED uint64_t grown_bytes)
{
	return UINT64_MAX;
}

const struct source source_bpf = {
	.name = "bpf",
	.open = bpf_open,
	.start = bpf_start,
	.close = bpf_close,
	.adopt = bpf_adopt,
	.lift_brake = bpf_lift_brake,
	.interval_ns = bpf_interval_ns,
};
