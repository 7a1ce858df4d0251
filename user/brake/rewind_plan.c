#include "brake/rewind_plan.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* A file's times lag by up to a tick of the kernel's timer. */
#define FILE_TIME_LAG_NS (10 * MS_NS)
#define MAX_RESPONSE_FILES 64

bool rewind_plan_matches(const struct strings *patterns, const char *path)
{
	for_each_string(pattern, patterns) {
		if (!fnmatch(pattern, strchr(pattern, '/') ? path : basename(path), 0))
			return true;
	}
	return false;
}

static uint64_t rewind_plan_find_start(const struct process *process)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	uint64_t booted_ns = now_ns - clock_read_ns(CLOCK_BOOTTIME);

	return booted_ns + process->start_ticks * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK)) -
	       FILE_TIME_LAG_NS;
}

/* The words are only searched, so it does no harm that a quoted one falls into pieces. */
static int rewind_plan_read_response_file(int process_fd, const char *path, struct strings *words)
{
	AUTO_FCLOSE FILE *stream = NULL;
	AUTO_FREE char *text = NULL;
	struct stat file;
	size_t size = 0;
	char *rest;
	int err = 0;

	if (exec_image_stat_path(process_fd, path, &file) || !S_ISREG(file.st_mode))
		return -ENOENT;

	stream = fdopen(exec_image_open_path(process_fd, path, O_RDONLY | O_NONBLOCK), "r");
	if (!stream || getdelim(&text, &size, '\0', stream) < 0)
		return stream && feof(stream) ? 0 : -EIO;

	for (char *word = strtok_r(text, " \t\r\n'\"", &rest); word && !err;
	     word = strtok_r(NULL, " \t\r\n'\"", &rest))
		err = strings_add(words, word);
	return err;
}

/* The arguments, followed by the words of each @FILE that a compiler was given. */
static int rewind_plan_list_words(const struct rewind_plan *plan, struct strings *words)
{
	int err = strings_append(words, &plan->image.arguments), files = 0;

	for (size_t at = 0; !err && plan->kind && at < words->size;
	     at += strlen(words->argz + at) + 1) {
		AUTO_FREE char *path = words->argz[at] == '@' ? strdup(words->argz + at + 1) : NULL;

		if (path)
			err = files++ < MAX_RESPONSE_FILES ?
				      rewind_plan_read_response_file(plan->process_fd, path,
								     words) :
				      -ELOOP;
	}
	return err;
}

/* For a script, the kernel has put the interpreter and at most one option first. */
static bool rewind_plan_drop_interpreter(struct exec_image *image)
{
	struct strings *arguments = &image->arguments;

	for (int dropped = 0; dropped < 2 && strings_count(arguments) > 1; dropped++) {
		argz_delete(&arguments->argz, &arguments->size, arguments->argz);
		if (!strcmp(arguments->argz, image->path))
			return true;
	}
	return false;
}

static const char *rewind_plan_check_program(struct rewind_plan *plan)
{
	struct stat running, named;

	if (fstatat(plan->process_fd, "exe", &running, 0))
		return REWIND_HIDDEN;
	if (exec_image_stat_path(plan->process_fd, plan->image.path, &named))
		return "a program whose path names no file now";
	if (stat_is_same_file(&running, &named))
		return NULL;
	if (!plan->kind && !rewind_plan_saw_change(plan, &named) &&
	    rewind_plan_drop_interpreter(&plan->image))
		return NULL;

	return "a program whose path names another file now";
}

static const char *rewind_plan_check_command(struct rewind_plan *plan,
					     const struct strings *patterns)
{
	CLEANUP(strings_free) struct strings words = { 0 };
	char program[PATH_MAX] = "";
	AUTO_FREE char **argv = NULL;

	if (readlinkat(plan->process_fd, "exe", program, sizeof(program) - 1) < 0)
		return REWIND_HIDDEN;

	plan->kind = rewindable_find_kind(program);
	if (rewind_plan_list_words(plan, &words) || !(argv = strings_vector(&words)))
		return "a file of arguments that cannot be read again";
	if (!rewindable_has_arguments_of(plan->kind, argv))
		plan->kind = REWINDABLE_UNKNOWN;
	if (!plan->kind && !rewind_plan_matches(patterns, program) &&
	    !rewind_plan_matches(patterns, plan->image.path))
		return "neither the program nor the arguments of a compiler";

	return rewindable_find_objection(plan->kind, argv) ?:
		       rewind_plan_check_program(plan)	   ?:
		       rewind_check_state(plan)		   ?:
		       rewind_check_descriptors(plan)	   ?:
							     rewind_check_work(plan, argv);
}

const char *rewind_plan_make(int proc_fd, const struct process *process,
			     const struct strings *patterns, struct rewind_plan *plan)
{
	int err;

	*plan = (struct rewind_plan){ .process_fd = process_open(proc_fd, process->pid),
				      .parent_fd = -1,
				      .began_ns = rewind_plan_find_start(process) };
	if (process_read(plan->process_fd, &plan->process) ||
	    plan->process.start_ticks != process->start_ticks || plan->process.zombie_leader)
		return "lost its first thread";
	if (plan->process.forked)
		return "no program of its own, being a copy of its parent";

	plan->parent_fd = process_open(proc_fd, plan->process.parent);
	err = exec_image_read(plan->process_fd, &plan->process, &plan->image);
	if (err)
		return err == -ESTALE ? "rewritten its arguments or its environment" :
					REWIND_HIDDEN;

	return rewind_plan_check_command(plan, patterns);
}

void rewind_plan_free(struct rewind_plan *plan)
{
	fd_close(&plan->process_fd);
	fd_close(&plan->parent_fd);
	exec_image_free(&plan->image);
	strings_free(&plan->leftovers);
	free(TAKE(plan->changes));
}
