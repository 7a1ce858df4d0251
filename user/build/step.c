#include "build/step.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"
#include "engine/messages.h"

/*
 * Descriptors that are kept for urgent steps, and for clients that have not yet said what they
 * want.
 */
#define SPARE_CONNECTIONS UINT64_C(32)

/* An answer that waits in the printer's queue. It outlives its step, so it owns `fd`. */
struct queued_answer {
	struct work work;
	int fd;
	struct submit_message message;
};

static int step_send(const struct step *step, struct submit_message message)
{
	return step->connection ?
		       submit_socket_send(sd_event_source_get_io_fd(step->connection), message) :
		       -EPIPE;
}

static void step_move(struct step *step, struct step_list *list)
{
	struct build *build = step->build;

	if (step->list) {
		build->waiting_count -= step->list != &build->others;
		TAILQ_REMOVE(step->list, step, link);
	}
	step->list = list;
	if (list) {
		build->waiting_count += list != &build->others;
		TAILQ_INSERT_TAIL(list, step, link);
	}
}

static uint64_t step_max_connections(const struct build *build)
{
	return MAX(build->config->spare_fds, 2 * SPARE_CONNECTIONS);
}

static void step_disconnect(struct step *step)
{
	struct build *build = step->build;

	if (!step->connection)
		return;

	step->connection = sd_event_source_disable_unref(step->connection);
	build->connections--;
	if (build->listener)
		sd_event_source_set_enabled(build->listener, SD_EVENT_ON);
	if (step->name) {
		pid_set_put(&build->family->clients, step->client, false);
		build->family->clients_bytes -= step->request.client_bytes;
	}
}

void step_free(struct step *step)
{
	step_disconnect(step);
	step_move(step, NULL);
	fd_close(&step->stderr_fd);
	free(step->name);
	free(step);
}

static void step_answer_and_free(struct step *step, enum submit_kind kind, const char *text)
{
	struct submit_message answer = { .kind = kind };

	snprintf(answer.text, sizeof(answer.text), "%s", text);
	step_send(step, answer);
	step_free(step);
}

/* Names are relative to the build's folder, so that the history holds for a tree that has moved. */
static char *step_make_name(const struct build *build, const struct submit_message *message)
{
	const char *name = message->text;
	size_t length = strlen(build->folder);
	struct step *link;

	if (message->request.name_is_path && text_starts_with(name, build->folder) &&
	    name[length] == '/')
		name += length + 1;
	if (!message->request.parent_job)
		return text_escape(name);

	TAILQ_FOREACH(link, &build->others, link)
	{
		if (link->job == message->request.parent_job)
			return text_format("%s (%s)", link->name, name);
	}
	return text_escape(name);
}

static bool step_is_nested(const struct step *step)
{
	const struct build *build = step->build;
	struct process process = { .parent = step->client };

	while (process.parent &&
	       !process_read_pid(build->config->keeper.proc_fd, process.parent, &process)) {
		if (pid_set_has(&build->family->clients, process.pid))
			return true;
	}
	return false;
}

static void step_note_request(struct step *step, const struct submit_message *message)
{
	struct build *build = step->build;
	bool is_urgent = message->request.unrepeatable || message->request.parent_job;
	struct request request = build->request;
	struct refusal refusal;

	if (message->request.may_be_nested && step_is_nested(step)) {
		step_answer_and_free(step, SUBMIT_NESTED, "");
		return;
	}

	if (!is_urgent && build->connections + SPARE_CONNECTIONS > step_max_connections(build)) {
		step_answer_and_free(step, SUBMIT_BUSY, "");
		return;
	}

	if (message->request.mem_bytes)
		request = (struct request){ .mem = { .bytes = message->request.mem_bytes,
						     .asked = true } };
	if (limits_resolve(build->rules, &request, &step->limits, &refusal)) {
		step_answer_and_free(step, SUBMIT_REFUSED, refusal.text);
		return;
	}

	step->name = step_make_name(build, message);
	if (!step->name) {
		step_answer_and_free(step, SUBMIT_BUSY, "");
		return;
	}

	step->request = message->request;
	step->asked_ns = runner_now_ns(build->runner);
	step->key = text_hash(TEXT_HASH_START, step->name);
	pid_set_put(&build->family->clients, step->client, true);
	build->family->clients_bytes += step->request.client_bytes;
	step_move(step, is_urgent ? &build->urgent : &build->waiting);
}

int step_submit(struct step *step)
{
	struct build *build = step->build;

	step_move(step, &build->others);
	step->job = ++build->last_job;
	step->submit = limits_submit(&step->limits, step->job);
	step->submit.time_ns = step->asked_ns;
	step->submit.expected_bytes = step_history_peak_bytes(&build->history, step->key);
	step->submit.unrepeatable = step->request.unrepeatable;
	step->submit.needs_look = step->request.needs_look;
	step->submit.parent_job = step->request.parent_job;
	return runner_submit(build->runner, &step->submit, step->name, step);
}

/* If the client has gone, the send fails, and the closed channel then ends the attempt. */
int step_give_turn(struct step *step, struct slot *slot, const struct launch *launch)
{
	AUTO_CLOSE int channel_fd = slot_lend(slot, launch, step->client);

	if (channel_fd < 0)
		return channel_fd;

	step->slot = slot;
	step->slot_index = slot->index;
	step->started_at_ns = clock_read_ns(CLOCK_REALTIME);
	step_send(step,
		  (struct submit_message){
			  .kind = SUBMIT_TURN,
			  .turn = launch_cgroup_limits(&launch->options),
			  .fds = { channel_fd, step->build->config->keeper.cgroups->jobs_fd } });
	return 0;
}

/* A step that somebody else has ended has not failed, and must not run again. */
void step_note_end(struct step *step, struct message *ended)
{
	fd_close(&step->stderr_fd);
	step->stderr_fd = fd_take(&ended->fd);
	step->slot = NULL;
	step->signalled |= ended->was_signalled;
	if (ended->reaper_died || !step->connection || (step->signalled && ended->status))
		runner_withdraw(step->build->runner, step->job);
}

/* During an attempt, the slot's channel closes too, and step_note_end() follows. */
static void step_on_loss(struct step *step)
{
	struct build *build = step->build;

	step_disconnect(step);
	if (!step->job && step->name)
		timeout_hint_note(&build->timeout_hint, step->name,
				  runner_now_ns(build->runner) - step->asked_ns, 0);
	if (!step->job)
		step_free(step);
	else if (!step->slot)
		runner_withdraw(build->runner, step->job);
}

static int step_on_message(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events,
			   void *context)
{
	struct step *step = context;
	struct submit_message message;
	int err = submit_socket_receive(fd, &message);

	fd_close(&message.fds[0]);
	fd_close(&message.fds[1]);

	/* Any answer shows the client that the versions differ. */
	if (err == -EPROTO)
		step_send(step, (struct submit_message){ .kind = SUBMIT_REFUSED });

	if (err && err != -EAGAIN)
		step_on_loss(step);
	else if (!err && message.kind == SUBMIT_SIGNALLED)
		step->signalled = true;
	else if (!err && !step->name && message.kind == SUBMIT_REQUEST)
		step_note_request(step, &message);
	return 0;
}

static void step_send_queued_answer(struct work *work)
{
	AUTO_FREE struct queued_answer *answer = (struct queued_answer *)work;

	submit_socket_send(answer->fd, answer->message);
	close(answer->fd);
}

/*
 * Answers from the printer's thread, once the lines logged so far are out. Otherwise the build tool
 * could print its error before the line that explains it.
 */
static void step_send_after_log(const struct step *step, struct submit_message message)
{
	AUTO_FREE struct queued_answer *answer = malloc(sizeof(*answer));
	int fd = answer && step->connection ?
			 fcntl(sd_event_source_get_io_fd(step->connection), F_DUPFD_CLOEXEC, 0) :
			 -1;

	if (fd < 0) {
		step_send(step, message);
		return;
	}

	*answer = (struct queued_answer){ .work.run = step_send_queued_answer,
					  .fd = fd,
					  .message = message };
	worker_post(runner_printer(step->build->runner), &TAKE(answer)->work);
}

static void step_report_stop(const struct step *step, const struct action *end)
{
	const struct action *cause = end->reason == REASON_IRREVERSIBLE ? end : &step->stop;
	struct submit_message stopped = { .kind = SUBMIT_STOPPED };
	struct action_message message = { 0 };
	struct stat log = { 0 };

	if (cause != end &&
	    (cause->kind != ACTION_STOP || cause->after_stop != AFTER_STOP_FINISH)) {
		snprintf(stopped.text, sizeof(stopped.text), "the build has cancelled this step");
		step_send(step, stopped);
		return;
	}

	fstat(STDERR_FILENO, &log);
	stopped.logged_to.device = log.st_dev;
	stopped.logged_to.inode = log.st_ino;
	runner_describe_action(step->build->runner, cause, &message);
	snprintf(stopped.text, sizeof(stopped.text), "%.*s", (int)sizeof(stopped.text) - 1,
		 message.text);
	step_send_after_log(step, stopped);
}

void step_conclude(struct step *step, const struct action *end)
{
	if (end->kind == ACTION_REQUEUE) {
		step_send(step, (struct submit_message){ .kind = SUBMIT_AGAIN });
		return;
	}

	step->build->hidden_stops += step->request.was_found && reason_is_stop(end->reason);
	if (end->reason == REASON_DONE || end->reason == REASON_FAILED)
		step_send(step, (struct submit_message){ .kind = SUBMIT_KEEP });
	else if (end->reason == REASON_INTERRUPT && step->signalled)
		step_send(step, (struct submit_message){ .kind = SUBMIT_INTERRUPTED });
	else
		step_report_stop(step, end);
	step_free(step);
}

static const char *step_check_peer(const struct ucred *peer)
{
	if (peer->uid && peer->uid != submit_socket_own_uid())
		return "only the build's own user, or root, may submit to it";

	return peer->pid ? NULL :
			   "the build is in another pid namespace, and cannot see this process";
}

static int step_on_connection(sd_event_source *listener, int listen_fd, UNUSED uint32_t events,
			      void *context)
{
	AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	AUTO_FREE struct step *step = calloc(1, sizeof(*step));
	struct submit_message refusal = { .kind = SUBMIT_REFUSED };
	struct build *build = context;
	struct ucred peer;

	/* The next step that ends turns the listener on again. */
	if ((fd < 0 && errno == EMFILE) || build->connections + 1 >= step_max_connections(build))
		sd_event_source_set_enabled(listener,
					    build->connections ? SD_EVENT_OFF : SD_EVENT_ON);
	if (fd < 0 || !step || submit_socket_peer(fd, &peer))
		return 0;

	if (step_check_peer(&peer)) {
		snprintf(refusal.text, sizeof(refusal.text), "%s", step_check_peer(&peer));
		submit_socket_send(fd, refusal);
		return 0;
	}

	*step = (struct step){ .build = build, .client = peer.pid, .stderr_fd = -1 };
	if (sd_event_add_io(runner_loop(build->runner), &step->connection, fd, EPOLLIN,
			    step_on_message, step) < 0)
		return 0;

	sd_event_source_set_io_fd_own(step->connection, true);
	fd_take(&fd);
	build->connections++;
	step_move(TAKE(step), &build->others);
	return 0;
}

int step_listen(struct build *build)
{
	return sd_event_add_io(runner_loop(build->runner), &build->listener, build->listen_fd,
			       EPOLLIN, step_on_connection, build);
}
