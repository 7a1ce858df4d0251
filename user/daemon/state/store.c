#include "daemon/state/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "daemon/state/history_file.h"

/* The history is saved often while it is young, so that a crash loses at most a quarter of it. */
#define MIN_SAVE_INTERVAL_NS (5 * SECOND_NS)
#define MAX_SAVE_INTERVAL_NS (600 * SECOND_NS)

#define MAX_BACKLOG 64

#define NO_INCIDENT ((struct incident){ .details.evidence_fd = -1 })

struct store {
	struct store_config config;
	int folder_fd;
	struct worker *writer;
	atomic_uint unsaved_incidents;
	char boot_id[BOOT_ID_BYTES], history_name[32];
	uint64_t save_ns;
	struct incident incident; /* time_ns is 0 until its stop has begun */
	struct incident episode;  /* of requeuing. The same, and stops can happen during one */
	bool history_is_failing;  /* only the writer uses this */
};

struct store_write {
	struct work work;
	struct store *store;
	struct history_file *history; /* or NULL for the incident */
	struct incident incident;
};

static void store_write_history(struct store *store, struct history_file *history)
{
	int err = history_file_write(store->folder_fd, store->history_name, history);

	if (err && !store->history_is_failing)
		log_errno(err, "cannot write the history in %s", store->config.path);
	store->history_is_failing = err;
}

static void store_write_incident(struct store *store, const struct incident *incident)
{
	int err = incident_file_append(store->folder_fd, store->config.path, incident);

	if (!err)
		return;

	store->unsaved_incidents++;
	log_errno(err, "cannot write an incident in %s, so it lasts only until the next boot",
		  store->config.path);
}

static void store_write(struct work *work)
{
	AUTO_FREE struct store_write *write = (struct store_write *)work;
	AUTO_FREE struct history_file *history = write->history;

	if (history)
		store_write_history(write->store, history);
	else
		store_write_incident(write->store, &write->incident);
	fd_close(&write->incident.details.evidence_fd);
}

/* Takes ownership of history, and leaves the incident empty. */
static void store_post(struct store *store, struct history_file *history, struct incident *incident)
{
	struct store_write *write =
		worker_backlog(store->writer) < MAX_BACKLOG ? malloc(sizeof(*write)) : NULL;

	if (write) {
		*write = (struct store_write){ { .run = store_write }, store, history, *incident };
		worker_post(store->writer, &write->work);
	} else {
		store->unsaved_incidents += !history;
		fd_close(&incident->details.evidence_fd);
		free(history);
	}
	*incident = NO_INCIDENT;
}

static bool store_keeps_history(const struct store *store)
{
	return store->folder_fd >= 0 && !store->config.is_dry_run;
}

static void store_save_history(struct store *store)
{
	const struct history *history = store->config.history;
	struct history_file *file = history_file_pack(history, store->boot_id);
	uint64_t age_ns = saturating_sub(clock_now_ns(), history->began_ns);

	store->save_ns =
		clock_now_ns() + MIN(MAX(age_ns / 4, MIN_SAVE_INTERVAL_NS), MAX_SAVE_INTERVAL_NS);
	if (file)
		store_post(store, file, &NO_INCIDENT);
}

static void store_load_history(struct store *store)
{
	const struct store_config *config = &store->config;
	int err;

	file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", store->boot_id,
		  sizeof(store->boot_id));
	snprintf(store->history_name, sizeof(store->history_name), "history");
	if (config->guarded)
		snprintf(store->history_name, sizeof(store->history_name), "history-%016" PRIx64,
			 text_hash(TEXT_HASH_START, config->guarded));

	err = history_file_read(store->folder_fd, store->history_name, store->boot_id,
				config->history);
	if (err && err != -ENOENT && err != -ESTALE)
		log_error("starting with no history, since %s/%s %s", config->path,
			  store->history_name,
			  err == -EBADMSG	  ? "is damaged" :
			  err == -EPROTONOSUPPORT ? "is from a newer highwater" :
						    "cannot be read");
}

int store_open(const struct store_config *config, struct store **store)
{
	struct store *new = *store = calloc(1, sizeof(**store));

	if (!new)
		return -ENOMEM;

	new->config = *config;
	new->save_ns = clock_now_ns() + MIN_SAVE_INTERVAL_NS;
	new->incident = new->episode = NO_INCIDENT;
	new->folder_fd =
		file_make_folder(config->path) ?: file_open_folder_fd(AT_FDCWD, config->path);
	if (new->folder_fd >= 0)
		store_load_history(new);
	else
		log_errno(
			new->folder_fd,
			"--state: going on without saving history or incidents, since %s cannot be used",
			config->path);
	return worker_start(&new->writer);
}

void store_close(struct store *store)
{
	if (!store)
		return;

	if (store->writer) {
		if (store->incident.time_ns)
			store_post(store, NULL, &store->incident);
		if (store->episode.time_ns)
			store_post(store, NULL, &store->episode);
		if (store_keeps_history(store))
			store_save_history(store);
		worker_finish(store->writer);
	}
	fd_close(&store->folder_fd);
	free(store);
}

static void store_begin_incident(struct incident *incident, const struct daemon_action *stop,
				 struct victim_details *details)
{
	incident->time_ns = clock_read_ns(CLOCK_REALTIME);
	incident->stop = *stop;
	incident->details = *details;
	details->evidence_fd = -1;
}

void store_note_victim(struct store *store, const struct daemon_action *stop,
		       struct victim_details *details)
{
	store_begin_incident(&store->incident, stop, details);
	store->incident.was_killed = stop->candidate.main_pid;
	if (stop->kind == DAEMON_STOP)
		store_post(store, NULL, &store->incident);
}

void store_note_kernel_kill(struct store *store, const struct daemon_action *kill,
			    struct victim_details *details)
{
	struct incident incident = { .end.kind = DAEMON_GONE, .was_killed = true };

	store_begin_incident(&incident, kill, details);
	store_post(store, NULL, &incident);
}

void store_note_action(struct store *store, const struct daemon_action *action,
		       const struct pause_list *pauses)
{
	struct incident *incident = &store->incident;

	if (action->kind == DAEMON_SCAN) {
		incident->runner_up_count = 0;
	} else if (action->kind == DAEMON_RUNNER_UP && incident->runner_up_count < RUNNERS_UP) {
		incident->runners_up[incident->runner_up_count++] = action->candidate;
	} else if (action->kind == DAEMON_KILLED) {
		incident->was_killed = true;
	} else if (action->kind == DAEMON_GONE || action->kind == DAEMON_SURVIVOR) {
		incident->end = *action;
		incident->pauses = *pauses;
		store_post(store, NULL, incident);
	} else if (action->kind == DAEMON_REQUEUE) {
		store_begin_incident(&store->episode, action, &NO_INCIDENT.details);
	} else if (action->kind == DAEMON_REQUEUED) {
		store->episode.end = *action;
		store_post(store, NULL, &store->episode);
	}
}

uint64_t store_unsaved_incidents(const struct store *store)
{
	return store ? store->unsaved_incidents : 0;
}

void store_tick(struct store *store)
{
	if (store_keeps_history(store) && clock_now_ns() >= store->save_ns &&
	    !worker_backlog(store->writer))
		store_save_history(store);
}

void store_save_history_soon(struct store *store)
{
	store->save_ns = 0;
}
