/* The BPF source. Nothing is pinned, so the programs and maps go away when the runner ends. */
#include <bpf/bpf.h>

#include "base/text.h"
#include "engine/sensor/source.h"
#include "host/bpf_loader.h"

#include "hw_bpf.skel.h"

struct bpf_state {
	struct hw_bpf *skeleton; /* NULL until the programs load */
	struct hw_bpf *early;	 /* has early_maps until then, and is never loaded. Or NULL */
	struct ring_buffer *rings;
	sd_event_source *wake;
};

/* Those that user space writes or listens to. */
static const char *const early_maps[] = { "hw_total",  "hw_jobs",   "hw_reapers",
					  "hw_units",  "hw_braked", "hw_samples",
					  "hw_alarms", "hw_parks",  NULL };

static const struct hw_bpf *bpf_map_owner(const struct sensor *sensor)
{
	const struct bpf_state *state = sensor->source_state;

	return state->early ?: state->skeleton;
}

static int bpf_open_sized(const struct sensor *sensor, struct hw_bpf **skeleton)
{
	hw_bpf__destroy(*skeleton);
	*skeleton = hw_bpf__open();
	if (!*skeleton)
		return last_error();

	return bpf_map__set_max_entries((*skeleton)->maps.hw_jobs, sensor->config.slots) ?:
		       bpf_map__set_max_entries((*skeleton)->maps.hw_reapers, sensor->config.slots) ?:
		       bpf_map__set_max_entries((*skeleton)->maps.hw_units, sensor->config.slots);
}

static struct bpf_object *bpf_open_skeleton(void *context, const struct bpf_host_settings *host)
{
	const struct sensor *sensor = context;
	struct bpf_state *state = sensor->source_state;
	struct hw_bpf *skeleton;

	if (bpf_open_sized(sensor, &state->skeleton))
		return NULL;

	skeleton = state->skeleton;
	skeleton->rodata->pid_namespace_inode = host->pid_namespace_inode;
	skeleton->rodata->page_shift = host->page_shift;
	skeleton->rodata->cpu_batch_bytes = (__s64)sensor_batch_bytes();
	bpf_program__set_autoload(skeleton->progs.hw_enrol, state->early);
	if (state->early && bpf_loader_reuse_maps(skeleton->obj, state->early->obj, early_maps))
		return NULL;

	return skeleton->obj;
}

/* Without these, the next poll finds what they would have reported at once. */
static const char *const optional_programs[] = {
	"hw_page_fault", "hw_page_alloc", "hw_page_delete", "hw_direct",
	"hw_kswapd",	 "hw_memcg",	  "hw_oom_victim",  NULL,
};

/* Frees are counted before writes, or a job would be charged for files that it has deleted. */
static const char *const fault_hooks[] = { "hw_rss_stat", "hw_page_delete", "hw_page_fault",
					   "hw_page_alloc", NULL };

static const char *const run_by_hand[] = { "hw_catch_up", "hw_enrol", NULL };

/* Jobs may be running already, and no process may join before its exec and its exit are seen. */
static const char *const attached_last[] = { "hw_fork", NULL };

/* A link keeps its program loaded, and under a low ulimit -n the jobs need these descriptors. */
static void bpf_close_attached_programs(const struct hw_bpf *skeleton)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
	{
		if (bpf_program__autoattach(program) || program == skeleton->progs.hw_fork)
			bpf_program__unload(program);
	}
}

/*
 * The iterator writes a byte for each process that it adds. A child can come before its parent,
 * once pids have wrapped around, so it runs until it adds none.
 */
static int bpf_enrol(struct bpf_program *program, struct hw_total *total)
{
	struct bpf_link *link = bpf_program__attach(program);
	ssize_t added = link ? 1 : last_error();
	char marks[4 * KIB];

	while (added > 0) {
		AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));

		/* Each run counts again the processes that find no room. */
		LEDGER_WRITE(total->processes_untracked, 0);
		added = fd < 0 ? fd : read(fd, marks, sizeof(marks));
		added = added < 0 ? last_error() : added;
	}
	bpf_link__destroy(link);
	bpf_program__unload(program);
	return (int)added;
}

int source_bpf_load(struct sensor *sensor)
{
	return bpf_loader_load(&(struct bpf_loader){ .proc_fd = sensor->config.proc_fd,
						     .open = bpf_open_skeleton,
						     .context = sensor,
						     .optional_programs = optional_programs });
}

int source_bpf_attach(struct sensor *sensor)
{
	struct bpf_state *state = sensor->source_state;
	struct hw_bpf *skeleton = state->skeleton;
	bool is_late = state->early;
	int err;

	/* The skeleton has descriptors of its own for the early maps. */
	hw_bpf__destroy(TAKE(state->early));
	sensor->park_ring_fd = bpf_map__fd(skeleton->maps.hw_parks);

	bpf_loader_hold_back(skeleton->obj, fault_hooks);
	bpf_loader_hold_back(skeleton->obj, run_by_hand);
	bpf_loader_hold_back(skeleton->obj, attached_last);
	err = hw_bpf__attach(skeleton) ?:
		      bpf_loader_set_attached(skeleton->skeleton, attached_last, true);
	bpf_close_attached_programs(skeleton);
	return err || !is_late ? err : bpf_enrol(skeleton->progs.hw_enrol, sensor->total);
}

/* Makes the maps with which jobs can start before the load. If that fails, the load says why. */
static void bpf_open_early(const struct sensor *sensor)
{
	struct bpf_state *state = sensor->source_state;

	if (bpf_open_sized(sensor, &state->early) ||
	    bpf_loader_create_maps(state->early->obj, early_maps))
		hw_bpf__destroy(TAKE(state->early));
}

static int bpf_open(struct sensor *sensor)
{
	struct bpf_state *state = sensor->source_state = calloc(1, sizeof(*state));
	int err;

	if (!state)
		return -ENOMEM;

	if (sensor->config.room_bytes >= sensor->hooks.limits.load_bytes && !bpf_refusal_foresee())
		bpf_open_early(sensor);
	sensor->is_loading = state->early;
	err = sensor->is_loading ? 0 : source_bpf_load(sensor) ?: source_bpf_attach(sensor);
	if (err)
		return err;

	sensor->park_ring_fd = bpf_map__fd(bpf_map_owner(sensor)->maps.hw_parks);
	sensor->total = bpf_loader_map_array(bpf_map_owner(sensor)->maps.hw_total);
	sensor->jobs = bpf_loader_map_array(bpf_map_owner(sensor)->maps.hw_jobs);
	return sensor->total && sensor->jobs ? 0 : last_error();
}

/* Passes on the result of a call to BPF. Any failure but a missing key ends the use of BPF. */
static int bpf_check(struct sensor *sensor, int err)
{
	if (err && err != -ENOENT && sensor_has_bpf(sensor))
		sensor_fall_back(sensor, err);
	return err;
}

static int bpf_set_fault_hooks(struct sensor *sensor, bool attached)
{
	const struct bpf_state *state = sensor->source_state;
	int err = bpf_loader_set_attached(state->skeleton->skeleton, fault_hooks, attached);

	/* A lack of descriptors may pass. */
	return err == -EMFILE || err == -ENFILE ? err : bpf_check(sensor, err);
}

static void bpf_catch_up(struct sensor *sensor)
{
	const struct bpf_state *state = sensor->source_state;

	bpf_check(sensor,
		  bpf_prog_test_run_opts(
			  bpf_program__fd(state->skeleton->progs.hw_catch_up),
			  &(struct bpf_test_run_opts){ .sz = sizeof(struct bpf_test_run_opts) }));
}

static void bpf_detach(struct sensor *sensor)
{
	const struct bpf_state *state = sensor->source_state;

	if (state->skeleton)
		hw_bpf__detach(state->skeleton);
}

static void bpf_close(struct sensor *sensor)
{
	struct bpf_state *state = sensor->source_state;

	if (!state)
		return;

	if (bpf_map_owner(sensor)) {
		bpf_loader_unmap_array(bpf_map_owner(sensor)->maps.hw_total, TAKE(sensor->total));
		bpf_loader_unmap_array(bpf_map_owner(sensor)->maps.hw_jobs, TAKE(sensor->jobs));
	}
	sd_event_source_disable_unref(state->wake);
	ring_buffer__free(state->rings);
	hw_bpf__destroy(state->skeleton);
	hw_bpf__destroy(state->early);
	free(TAKE(sensor->source_state));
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

	if (!watch)
		return 0;

	fault_hooks_check(sensor, watch);
	round_report_sample(sensor, watch);
	return 0;
}

static int bpf_on_alarm(void *context, void *record, UNUSED size_t size)
{
	const struct hw_event *event = record;

	if (!event->job)
		round_request(context, event->cause);
	else if (event->large_pid)
		units_note_large(context, (pid_t)event->large_pid);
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

	state->rings = ring_buffer__new(bpf_map__fd(bpf_map_owner(sensor)->maps.hw_alarms),
					bpf_on_alarm, sensor, NULL);
	if (!state->rings)
		return last_error();

	return ring_buffer__add(state->rings, bpf_map__fd(bpf_map_owner(sensor)->maps.hw_samples), bpf_on_sample, sensor) ?:
		       sd_event_add_io(loop, &state->wake, ring_buffer__epoll_fd(state->rings),
				       EPOLLIN, bpf_on_wake, state);
}

static void bpf_set_slot(struct sensor *sensor, const struct bpf_map *map, pid_t pid,
			 const uint32_t *slot)
{
	int fd = bpf_map__fd(map);

	bpf_check(sensor, slot ? bpf_map_update_elem(fd, &pid, slot, BPF_ANY) :
				 bpf_map_delete_elem(fd, &pid));
}

static void bpf_adopt(struct sensor *sensor, uint32_t slot, pid_t reaper, bool adopted)
{
	bpf_set_slot(sensor, bpf_map_owner(sensor)->maps.hw_reapers, reaper,
		     adopted ? &slot : NULL);
}

static void bpf_adopt_unit(struct sensor *sensor, uint32_t slot, pid_t pid, bool adopted)
{
	int braked_fd = bpf_map__fd(bpf_map_owner(sensor)->maps.hw_braked);
	struct hw_brake note;

	bpf_set_slot(sensor, bpf_map_owner(sensor)->maps.hw_units, pid, adopted ? &slot : NULL);
	if (!adopted || bpf_check(sensor, bpf_map_lookup_elem(braked_fd, &pid, &note)))
		return;

	note.slot = slot;
	bpf_check(sensor, bpf_map_update_elem(braked_fd, &pid, &note, BPF_EXIST));
	sensor->jobs[slot].brakes++;
}

/*
 * The note is deleted before SIGCONT is sent, so a process that ends up suspended always has one.
 */
static int bpf_release_process(struct sensor *sensor, int braked_fd, pid_t pid)
{
	struct hw_brake note = { 0 };
	int err;

	bpf_check(sensor, bpf_map_lookup_and_delete_elem(braked_fd, &pid, &note));
	if (!note.suspended)
		return 0;

	err = resume_process(&sensor->resumer,
			     &(struct process){ .pid = pid, .start_ticks = note.start_ticks },
			     sensor->watches[note.slot].reaper);
	if (err)
		bpf_check(sensor, bpf_map_update_elem(braked_fd, &pid, &note, BPF_ANY));
	return err;
}

static int bpf_release(struct sensor *sensor, uint32_t slot)
{
	CLEANUP(process_list_free) struct process_list braked = { 0 };
	int fd = bpf_map__fd(bpf_map_owner(sensor)->maps.hw_braked);
	struct process process = { 0 };
	struct hw_brake brake;
	int err = 0;

	/*
	 * They are listed first, because a resumed process may be braked and added again at once.
	 */
	while (!bpf_check(sensor, bpf_map_get_next_key(fd, &process.pid, &process.pid))) {
		if (!bpf_check(sensor, bpf_map_lookup_elem(fd, &process.pid, &brake)) &&
		    brake.slot == slot)
			err = process_list_add(&braked, &process) ?: err;
	}
	for (size_t i = 0; i < braked.count; i++)
		err = bpf_release_process(sensor, fd, braked.at[i].pid) ?: err;

	return sensor_resume_unnoted(sensor, slot) ?: err;
}

static void bpf_for_each_tracepoint(const struct sensor *sensor, sensor_tracepoint_visitor *visit,
				    void *context)
{
	const struct bpf_state *state = sensor->source_state;
	const struct bpf_object_skeleton *parts = state->skeleton->skeleton;

	for (int i = 0; i < parts->prog_cnt; i++) {
		const struct bpf_program *program = *parts->progs[i].prog;

		if (text_starts_with(bpf_program__section_name(program), "tp_btf/"))
			visit(context, basename(bpf_program__section_name(program)),
			      *parts->progs[i].link);
	}
}

const struct source source_bpf = {
	.name = "bpf",
	.open = bpf_open,
	.start = bpf_start,
	.close = bpf_close,
	.detach = bpf_detach,
	.adopt = bpf_adopt,
	.adopt_unit = bpf_adopt_unit,
	.release = bpf_release,
	.set_fault_hooks = bpf_set_fault_hooks,
	.catch_up = bpf_catch_up,
	.for_each_tracepoint = bpf_for_each_tracepoint,
};
