#include "build/client/client.h"

#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "build/client/attempt.h"
#include "build/client/find_build.h"
#include "build/client/guard.h"
#include "build/client/pipeline.h"
#include "build/client/private_input.h"
#include "build/hook/place.h"
#include "host/keyfile.h"
#include "step_environment.h"

#define BUSY_PAUSE_US 500000

struct client {
	const struct client_options *options;
	struct step_command command;
	struct private_input input;
	struct earlier_attempts earlier;
	char socket_name[SUBMIT_SOCKET_NAME_BYTES];
	uint64_t parent_job;
	int fd;
};

/* Replaces this process with the command, which is then part of whatever encloses it. */
static int client_run_directly(const struct client_options *options)
{
	setenv(STEP_INSIDE_VARIABLE, STEP_INSIDE_LEAF, true);
	return guard_exec(options->program, options->argv);
}

static int client_die_by(int signal)
{
	sigset_t only;

	/* Any core dump of interest is the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	sigemptyset(&only);
	sigaddset(&only, signal);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(signal);
	return 128 + signal;
}

static int client_exit_like(int status)
{
	return WIFSIGNALED(status) ? client_die_by(WTERMSIG(status)) : WEXITSTATUS(status);
}

/* A compiler is known to change nothing but its outputs. */
static bool client_needs_look(const struct client *client)
{
	return !client->command.unrepeatable && !client->command.is_compiler &&
	       !client->options->safe_to_repeat;
}

static struct submit_message client_make_request(const struct client *client)
{
	struct submit_message message = {
		.kind = SUBMIT_REQUEST,
		.request = { .mem_bytes = client->options->mem_bytes,
			     .parent_job = client->parent_job,
			     .unrepeatable = client->command.unrepeatable,
			     .needs_look = client_needs_look(client),
			     .was_found = client->options->found_as,
			     .may_be_nested =
				     !client->options->build && !getenv(STEP_BUILD_VARIABLE),
			     .name_is_path = client->command.name_is_path },
	};
	char status[KEYFILE_BYTES];

	file_read(AT_FDCWD, "/proc/self/status", status, sizeof(status));
	message.request.client_bytes =
		keyfile_value(status, "RssAnon") + keyfile_value(status, "VmPTE");
	snprintf(message.text, sizeof(message.text), "%s", client->command.name ?: "a step");
	return message;
}

/* Returns when the build has given the first turn, or has refused. */
static int client_request_turn(struct client *client, struct submit_message *answer)
{
	const struct submit_message request = client_make_request(client);

	for (;;) {
		int err;

		client->fd = find_build_connect(client->socket_name);
		if (client->fd < 0)
			return client->fd;

		/* If this fails, the build has closed the connection, and its answer says why. */
		submit_socket_send(client->fd, request);
		err = submit_socket_receive(client->fd, answer);
		if (err || answer->kind != SUBMIT_BUSY)
			return err;

		fd_close(&client->fd);
		usleep(BUSY_PAUSE_US);
	}
}

/*
 * A step that is cut short for good dies by a signal, as it would under the kernel's OOM killer.
 * make then deletes the target that it was making.
 */
static int client_die_unfinished(int signal)
{
	step_outputs_undo_stdout();
	pipeline_backdate_target();
	return client_die_by(signal);
}

static int client_report_stop(const struct submit_message *stopped)
{
	struct stat own;

	if (fstat(STDERR_FILENO, &own) || own.st_dev != stopped->logged_to.device ||
	    own.st_ino != stopped->logged_to.inode)
		log_error("%s", stopped->text);
	return client_die_unfinished(SIGKILL);
}

static int client_report_lost_build(const struct client *client, const char *fate)
{
	log_error("the build has ended, so %s was %s", client->command.name, fate);
	return client_die_unfinished(SIGKILL);
}

/* Without its output or with another's input the result would be wrong, so the step then fails. */
static int client_deliver(const struct client *client, struct attempt *attempt)
{
	int err = private_input_commit(&client->input);

	if (err)
		log_error(
			"%s has read from a stdin that another process was reading too: give it </dev/null, a file of its own, or --once",
			client->command.name);
	if (!err && !held_output_deliver(&attempt->output))
		return client_exit_like(attempt->status);

	attempt_undo(attempt);
	step_outputs_undo_stdout();
	return CLIENT_EXIT_OWN_ERROR;
}

/* Runs one attempt. Returns -EAGAIN if another turn will come, and otherwise the exit status. */
static int client_take_turn(struct client *client, const struct submit_message *turn)
{
	CLEANUP(attempt_free)
	struct attempt attempt = { .fd = client->fd,
				   .program = client->options->program,
				   .argv = client->options->argv,
				   .is_worker = client->parent_job,
				   .command = &client->command,
				   .earlier = &client->earlier,
				   .needs_look = client_needs_look(client) };
	struct submit_message verdict;
	int err;

	private_input_rewind(&client->input);
	err = attempt_run(&attempt, turn);
	/*
	 * This cannot wait for the verdict, because whoever has sent the signal may soon send
	 * SIGKILL.
	 */
	if (attempt.status &&
	    (attempt.signal || (WIFSIGNALED(attempt.status) && client->command.is_compiler)))
		attempt_undo(&attempt);
	err = err ?: submit_socket_receive(client->fd, &verdict);
	if (err || verdict.kind != SUBMIT_KEEP)
		attempt_undo(&attempt);
	if (err == -EPIPE)
		return client_report_lost_build(client, "stopped");
	if (err)
		return log_fail(CLIENT_EXIT_OWN_ERROR, "cannot run %s: %s", client->command.name,
				strerror(-err));

	if (verdict.kind == SUBMIT_KEEP || (verdict.kind == SUBMIT_INTERRUPTED && attempt.status))
		return client_deliver(client, &attempt);
	if (attempt.signal)
		return client_die_unfinished(attempt.signal);

	return verdict.kind == SUBMIT_AGAIN ? -EAGAIN : client_report_stop(&verdict);
}

/* Opens /dev/null on closed standard descriptors, so that none of our own takes their place. */
static void client_prepare_process(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_close(&fd);

	prctl(PR_SET_NAME, STEP_CLIENT_NAME);
	setlocale(LC_CTYPE, "C.UTF-8");
}

static int client_submit(struct client *client)
{
	struct submit_message answer = { 0 };
	int result;

	if (client->command.reads_stdin && !client->command.unrepeatable)
		client->command.unrepeatable = !private_input_open(&client->input);
	result = client_request_turn(client, &answer);

	/* The program did not ask to be a step. It may have outlived the build, or changed user. */
	if (answer.kind == SUBMIT_NESTED ||
	    (client->options->found_as &&
	     (result == -ECONNREFUSED || answer.kind == SUBMIT_REFUSED))) {
		private_input_close(&client->input);
		return client_run_directly(client->options);
	}

	while (!result && answer.kind == SUBMIT_TURN) {
		result = client_take_turn(client, &answer);
		if (result != -EAGAIN)
			return result;
		result = submit_socket_receive(client->fd, &answer);
	}

	if (result == -EPIPE || result == -ECONNREFUSED)
		return client_report_lost_build(client, "not run");
	if (result)
		return log_fail(CLIENT_EXIT_OWN_ERROR, "cannot talk to the build: %s",
				result == -EPROTO ? "it is from another version of highwater" :
						    strerror(-result));

	return answer.kind == SUBMIT_STOPPED ? client_report_stop(&answer) :
					       log_fail(CLIENT_EXIT_OWN_ERROR, "%s", answer.text);
}

int client_run(const struct client_options *options)
{
	const char *inside = options->build ? NULL : getenv(STEP_INSIDE_VARIABLE);
	struct client client = { .options = options,
				 .parent_job = inside ? strtoull(inside, NULL, 10) : 0,
				 .input.shared_fd = -1,
				 .fd = -1 };
	int result;

	/* Steps do not nest. The hook hands over nothing inside a step but LTO workers. */
	if (inside && (!options->found_as || !client.parent_job))
		return client_run_directly(options);

	if (!options->build && place_is_sandbox(getenv(STEP_PLACE_VARIABLE), true))
		return options->mem_bytes ?
			       log_fail(
				       CLIENT_EXIT_OWN_ERROR,
				       "--mem: the build cannot be reached from this sandbox. Without --mem, the command runs as a part of the build") :
			       client_run_directly(options);

	client_prepare_process();
	result = find_build(options->build, client.socket_name);
	if (result && options->found_as)
		return client_run_directly(options);
	if (result && options->build)
		return log_fail(CLIENT_EXIT_OWN_ERROR,
				"--to: process %d is not a running 'highwater build'",
				options->build);
	if (result)
		return log_fail(
			CLIENT_EXIT_OWN_ERROR,
			"no build encloses this command: run it under 'highwater build', or name a build with --to PID");

	if (step_command_parse(options, &client.command))
		result = log_fail(CLIENT_EXIT_OWN_ERROR, "the command line does not fit in memory");
	else
		result = client.command.needs_no_turn ? client_run_directly(options) :
							client_submit(&client);
	step_command_free(&client.command);
	fd_close(&client.fd);
	return result;
}
