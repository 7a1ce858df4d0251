/*
 * rewinder [--step PATTERN] [--when FILE] [--at MIB] [--park] [--then release|die|kill] COMMAND...
 * Runs the command, and asks once for a rewind of each descendant whose program can be rewound, as
 * soon as FILE exists and the process has MIB. Appends a line to ./answers for each, creates
 * ./answered, and exits with the command's status.
 */
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "brake/rewind.h"
#include "host/keyfile.h"
#include "host/tree.h"

#define GROUP 7

static struct strings patterns;
static const char *when = ".", *then = "release";
static uint64_t at_bytes;
static bool parks_first;

static struct parking *parking;
static struct rewinder *rewinder;
static int proc_fd;

static void ignore_report(UNUSED void *context, UNUSED enum parking_event event,
			  UNUSED const struct parking_target *target)
{
}

static const char *read_file(pid_t pid, const char *file)
{
	static char text[KEYFILE_BYTES];
	char name[32];

	snprintf(name, sizeof(name), "%d/%s", pid, file);
	return file_read(proc_fd, name, text, sizeof(text)) ? "" : text;
}

/* Waits for up to 10 s. */
static bool await_parked(pid_t pid, bool asks)
{
	struct process now = { 0 };

	for (int tries = 0; tries < 10000 && !process_read_pid(proc_fd, pid, &now) && !now.traced &&
			    !now.zombie_leader;
	     tries++) {
		if (asks)
			parking_park(parking, &(struct parking_target){ pid, pid, GROUP, true });
		usleep(1000);
	}
	return now.traced;
}

static void rewind_one(const struct process *process)
{
	static const char *const results[] = { "rewound", "refused", "gone" };
	AUTO_FCLOSE FILE *answers = fopen("answers", "ae");
	const char *name = read_file(process->pid, "comm");
	struct rewind_answer answer;
	bool is_held;

	fprintf(answers, "%.*s ", (int)strcspn(name, "\n"), name);
	if (parks_first)
		await_parked(process->pid, true);
	if (rewinder_start(rewinder, process, GROUP))
		abort();
	while (!rewinder_take_answer(rewinder, &answer))
		poll(&(struct pollfd){ .fd = rewinder_fd(rewinder), .events = POLLIN }, 1, -1);

	is_held = answer.result == REWIND_DONE || (answer.result == REWIND_REFUSED && parks_first);
	if (answer.job != GROUP || (is_held && !await_parked(process->pid, false)))
		abort();
	parking_release_group(parking, GROUP);

	fputs(results[answer.result], answers);
	if (answer.result == REWIND_REFUSED)
		fprintf(answers, ": it has %s", answer.deed);
	if (answer.result == REWIND_DONE &&
	    (keyfile_value(read_file(process->pid, "status"), "VmRSS") > MIB ||
	     rewinder_start(rewinder, process, GROUP) != -EALREADY))
		abort();
	fputc('\n', answers);
	fflush(answers);

	close(creat("answered", 0666));
	if (!strcmp(then, "die"))
		raise(SIGKILL);
	if (!strcmp(then, "kill"))
		kill(process->pid, SIGKILL);
	else
		rewinder_release(rewinder, process->pid);
}

static void rewind_descendants(pid_t root, struct pid_set *asked)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };

	tree_list(proc_fd, root, &list);
	for (struct process *it = list.at; it < list.at + list.count; it++) {
		if (!pid_set_has(asked, it->pid) && !access(when, F_OK) &&
		    rewind_knows_program(proc_fd, it->pid, &patterns) &&
		    keyfile_value(read_file(it->pid, "status"), "VmRSS") >= at_bytes) {
			pid_set_put(asked, it->pid, true);
			rewind_one(it);
		}
	}
}

static void read_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "step", required_argument, NULL, 's' }, { "when", required_argument, NULL, 'w' },
		{ "at", required_argument, NULL, 'a' },	  { "park", no_argument, NULL, 'p' },
		{ "then", required_argument, NULL, 't' }, { 0 }
	};
	int option;

	while ((option = getopt_long(argc, argv, "+", options, NULL)) > 0) {
		if (option == 's')
			strings_add(&patterns, optarg);
		when = option == 'w' ? optarg : when;
		then = option == 't' ? optarg : then;
		at_bytes = option == 'a' ? strtoull(optarg, NULL, 10) * MIB : at_bytes;
		parks_first |= option == 'p';
	}
}

/* Stands between, as a job's supervisor does. It fails if it sees the command stop. */
static int supervise(char **argv)
{
	pid_t command = fork();
	int status;

	if (!command) {
		execvp(*argv, argv);
		_exit(127);
	}
	waitpid(command, &status, WUNTRACED);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	static struct pid_set asked;
	pid_t supervisor;
	int status;

	read_options(argc, argv);
	supervisor = fork();
	if (!supervisor)
		_exit(supervise(argv + optind));

	proc_fd = process_open_proc();
	if (parking_open(&(struct parking_config){ .proc_fd = proc_fd,
						   .ring_fd = -1,
						   .report = ignore_report },
			 &parking) ||
	    rewind_obstacle(parking) ||
	    rewinder_open(&(struct rewinder_config){ .parking = parking,
						     .proc_fd = proc_fd,
						     .patterns = &patterns },
			  &rewinder))
		abort();

	while (!waitpid(supervisor, &status, WNOHANG)) {
		rewind_descendants(supervisor, &asked);
		usleep(2000);
	}
	rewinder_close(rewinder);
	parking_close(parking);
	return WEXITSTATUS(status);
}
