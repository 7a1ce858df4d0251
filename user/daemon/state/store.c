#include "daemon/state/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"
#include "daemon/state/history_file.h"
#include "daemon/state/incident_file.h"

/* The history is saved often while it is young, so that a crash loses at most a quarter of it. */
#define MIN_SAVE_INTERVAL_NS (5 * SECOND_NS)
#define MAX_SAVE_INTERVAL_NS (600 * SECOND_NS)

#define MAX_BACKLOG 64

struct store {
	struct store_config config;
	int folder_fd;
	struct worker *writer; /* NULL if nothing is written */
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

static void store_write(struct work *work)
{
	AUTO_FREE struct store_write *write = (struct store_write *)work;
	AUTO_FREE struct history_file *history = write->history;
	struct store *store = write->store;
	int err = history ? history_file_write(store->folder_fd, store->history_name, history) :
			    incident_file_append(store->folder_fd, &write->incident);

	if (err && !(history && store->history_is_failing))
		log_errno(err, "cannot write %s in %s", history ? "the history" : "an incident",
			  store->config.path);
	if (history)
		store->history_is_failing = err;
}

/* Takes ownership of history. */
static void store_post(struct store *store, struct history_file *history,
		       const struct incident *incident)
{
	struct store_write *write =
		worker_backlog(store->writer) < MAX_BACKLOG ? malloc(sizeof(*write)) : NULL;

	if (!write) {
		free(history);
		return;
	}

	*write = (struct store_write){ { .run = store_write }, store, history, *incident };
	worker_post(store->writer, &write->work);
}

static void store_save_history(struct store *store)
{
	const struct history *history = store->config.history;
	struct history_file *file = history_file_pack(history, store->boot_id);
	uint64_t age_ns = saturating_sub(clock_now_ns(), history->began_ns);

	store->save_ns =
		clock_now_ns() + MIN(MAX(age_ns / 4, MIN_SAVE_INTERVAL_NS), MAX_SAVE_INTERVAL_NS);
	if (file)
		store_post(store, file, &(struct incident){ 0 });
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
	int err;

	if (!new)
		return -ENOMEM;

	new->config = *config;
	new->save_ns = clock_now_ns() + MIN_SAVE_INTERVAL_NS;
	err = config->is_read_only ? 0 : file_make_folder(config->path);
	new->folder_fd = err ?: file_open_folder_fd(AT_FDCWD, config->path);
	if (new->folder_fd >= 0)
		store_load_history(new);
	if (config->is_read_only)
		return 0;
	if (new->folder_fd >= 0)
		return worker_start(&new->writer);

	log_errno(new->folder_fd,
		  "--state: going on without saving history or incidents, since %s cannot be used",
		  config->path);
	return 0;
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
		store_save_history(store);
		worker_finish(store->writer);
	}
	fd_close(&store->folder_fd);
	free(store);
}

void store_note_action(struct store *store, const struct daemon_action *action,
		       const struct pause_list *pauses)
{
	struct incident *incident = &store->incident;

	if (!store->writer)
		return;

	if (action->kind == DAEMON_SCAN) {
		*incident = (struct incident){ 0 };
	} else if (action->kind == DAEMON_RUNNER_UP && incident->runner_up_count < RUNNERS_UP) {
		incident->runners_up[incident->runner_up_count++] = action->candidate;
	} else if (action->kind == DAEMON_STOPPED) {
		incident->time_ns = clock_read_ns(CLOCK_REALTIME);
		incident->stop = *action;
		incident->was_killed = action->candidate.main_pid;
	} else if (action->kind == DAEMON_KILLED) {
		incident->was_killed = true;
	} else if (action->kind == DAEMON_GONE || action->kind == DAEMON_SURVIVOR) {
		incident->end = *action;
		incident->pauses = *pauses;
		store_post(store, NULL, incident);
		incident->time_ns = 0;
	} else if (action->kind == DAEMON_REQUEUE) {
		store->episode = (struct incident){ .time_ns = clock_read_ns(CLOCK_REALTIME),
						    .stop = *action };
	} else if (action->kind == DAEMON_REQUEUED) {
		store->episode.end = *action;
		store_post(store, NULL, &store->episode);
		store->episode.time_ns = 0;
	}
}

void store_tick(struct store *store)
{
	if (store->writer && clock_now_ns() >= store->save_ns && !worker_backlog(store->writer))
		store_save_history(store);
}

void store_save_history_soon(struct store *store)
{
	store->save_ns = 0;
}
