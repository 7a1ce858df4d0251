#include "effects/effects.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "effects/open_files.h"
#include "effects/shell_words.h"
#include "host/keyfile.h"
#include "host/tree.h"

/* The pause between two looks is a quarter of the attempt's age, within these bounds. */
#define MIN_INTERVAL_NS (20 * MS_NS)
#define MAX_INTERVAL_NS SECOND_NS
/* With thousands of files, the pause is at least this many times as long as a look. */
#define REST_FACTOR 100

#define SHARED_DESCRIPTOR "used a pipe, socket or open file that it shares with its caller"

struct look {
	struct effects *effects;
	struct process_list processes;
	bool has_counted, may_have_written; /* see effects_may_have_written() */
};

static void effects_note(struct effects *effects, const char *deed, const char *path)
{
	char *text = effects->report.deed;
	size_t excess = path ? saturating_sub(strlen(path), sizeof(effects->report.deed) / 2) : 0;

	if (*text)
		return;

	if (path)
		snprintf(text, sizeof(effects->report.deed), "%s '%s%s'", deed, excess ? "..." : "",
			 path + excess);
	else
		snprintf(text, sizeof(effects->report.deed), "%s", deed);
}

static int effects_read_written(int proc_fd, const char *process, uint64_t *bytes)
{
	char name[32], text[256];

	snprintf(name, sizeof(name), "%s/io", process);
	return file_read(proc_fd, name, text, sizeof(text)) ?: keyfile_find(text, "wchar", bytes);
}

/* A process's count includes the children that it has waited for, and a thread's does not. */
static int effects_count_unheld(const struct look *look, int64_t *unheld_bytes)
{
	const struct effects *effects = look->effects;
	uint64_t total_bytes = 0, own_bytes = 0;
	int err = effects_read_written(effects->proc_fd, "self", &total_bytes) ?:
			  effects_read_written(effects->proc_fd, "thread-self", &own_bytes);

	for (size_t i = 0; !err && i < look->processes.count; i++) {
		uint64_t bytes = 0;
		char pid[16];

		snprintf(pid, sizeof(pid), "%d", look->processes.at[i].pid);
		err = effects_read_written(effects->proc_fd, pid, &bytes);
		total_bytes += bytes;
	}
	*unheld_bytes = (int64_t)(total_bytes - own_bytes - effects->count_held(effects->context));
	return err;
}

/*
 * Jobs often share a log, and one that has written nothing at all has not added to it. The count
 * reads a file for each process, so one look takes it at most once.
 */
static bool effects_may_have_written(struct look *look)
{
	int64_t bytes;

	if (!look->has_counted)
		look->may_have_written = !look->effects->knows_unheld_bytes ||
					 effects_count_unheld(look, &bytes) ||
					 bytes > look->effects->unheld_bytes;
	look->has_counted = true;
	return look->may_have_written;
}

static bool effects_is_in_draft(const struct effects *effects, const char *path)
{
	return effects->draft_name && strstr(path, effects->draft_name);
}

static int effects_add_path(void *context, const char *path, enum path_role role)
{
	struct effects *effects = context;

	if (inherited_names_unseen(&effects->inherited, path))
		effects_note(effects, SHARED_DESCRIPTOR, NULL);
	return effects_is_in_draft(effects, path) ? 0 :
						    given_files_add(&effects->files, path, role);
}

static int effects_add_files(struct effects *effects, const struct effects_command *command)
{
	int err = command_paths_visit(command->argv, command->folder, effects_add_path, effects);

	for_each_string(item, command->items) {
		AUTO_FREE char *path = command->folder && *item != '/' ?
					       text_format("%s/%s", command->folder, item) :
					       NULL;

		err = err ?: given_files_add_item(&effects->files, item);
		err = err ?: path ? given_files_add_item(&effects->files, path) : 0;
	}
	return err;
}

void effects_begin(struct effects *effects, const struct effects_command *command)
{
	effects->is_watching = true;
	effects->draft_name = command->draft ? strdup(basename(command->draft)) : NULL;
	/* File times come from the coarse clock. */
	effects->began_ns = clock_read_ns(CLOCK_REALTIME_COARSE);
	effects->due_ns = clock_now_ns() + MIN_INTERVAL_NS;
	effects->files.earlier = command->earlier;
	effects->was_inherited_written = false;
	effects->report = (struct effect_report){ 0 };
	inherited_find_use(&effects->inherited);
	if (effects_add_files(effects, command))
		effects_note(effects, "been given more files than could be watched", NULL);

	for (size_t i = 0; i < effects->files.count; i++) {
		const struct given_file *file = &effects->files.at[i];

		if (S_ISFIFO(file->before.st_mode))
			effects_note(effects, "been given the pipe", file->path);
	}
	/* File times are coarse, so a fresh input may seem as new as the attempt. */
	effects->report.earlier.from_ns =
		command->earlier.from_ns ?:
			MAX(effects->began_ns, given_files_newest_ns(&effects->files) + 1);
	effects->knows_unheld_bytes =
		(effects->inherited.count || effects->files.count) &&
		!effects_count_unheld(&(struct look){ .effects = effects }, &effects->unheld_bytes);
}

bool effects_has_files_at_risk(const struct effects *effects)
{
	for (size_t i = 0; i < effects->files.count; i++) {
		const struct given_file *file = &effects->files.at[i];
		mode_t mode = file->before.st_mode;

		if (file->role == PATH_APPENDED ||
		    (file->role == PATH_GIVEN && S_ISREG(mode) && !(mode & S_IXUSR)))
			return true;
	}
	return effects->is_watching && *effects->report.deed;
}

static bool effects_check_open_file(void *context, const struct open_file *file)
{
	struct look *look = context;
	struct effects *effects = look->effects;

	if ((!file->has_appended && !file->is_rewritten) ||
	    effects_is_in_draft(effects, file->path) ||
	    inherited_has_file(&effects->inherited, &file->status) ||
	    given_files_truncate(&effects->files, &file->status))
		return false;

	if (file->is_rewritten)
		effects_note(effects, "changed", file->path);
	else if (effects_may_have_written(look))
		effects_note(effects, "appended to", file->path);
	return *effects->report.deed;
}

/*
 * Who has changed a file cannot be told, so the attempt is blamed. The exception is an attempt that
 * has written nothing, while somebody else has the file open for writing.
 */
static bool effects_is_change_of_others(struct look *look, struct given_file *file)
{
	int proc_fd = look->effects->proc_fd;
	struct stat now;

	if (stat(file->path, &now) || !stat_is_same_file(&now, &file->before) ||
	    effects_may_have_written(look))
		return false;

	for (size_t i = 0; i < look->processes.count; i++) {
		if (open_files_writes(proc_fd, look->processes.at[i].thread, &now))
			return false;
	}
	file->has_other_writer = file->has_other_writer || open_files_anybody_writes(proc_fd, &now);
	return file->has_other_writer;
}

static void effects_check_given_file(struct look *look, struct given_file *file)
{
	if (file->role == PATH_APPENDED && strstr(file->path, SHELL_WORDS_UNKNOWN) &&
	    effects_may_have_written(look))
		effects_note(look->effects, "perhaps appended to a file whose name it computes",
			     NULL);
	if (file->role == PATH_APPENDED && given_file_has_changed(file) &&
	    effects_may_have_written(look))
		effects_note(look->effects, "appended to", file->path);
	if (file->role == PATH_GIVEN && given_file_has_changed(file) &&
	    !effects_is_change_of_others(look, file))
		effects_note(look->effects,
			     access(file->path, F_OK) ? "removed or renamed" : "changed",
			     file->path);
}

static void effects_check(struct look *look)
{
	struct effects *effects = look->effects;
	enum inherited_use use = inherited_find_use(&effects->inherited);

	for (size_t i = 0; !*effects->report.deed && i < effects->files.count; i++)
		effects_check_given_file(look, &effects->files.at[i]);

	effects->was_inherited_written |= use == INHERITED_WRITTEN;
	if (use == INHERITED_READ ||
	    (effects->was_inherited_written && effects_may_have_written(look)))
		effects_note(effects, SHARED_DESCRIPTOR, NULL);

	for (size_t i = 0; !*effects->report.deed && i < look->processes.count; i++)
		open_files_visit(effects->proc_fd, &look->processes.at[i], effects->began_ns,
				 effects_check_open_file, look);
}

int effects_due_ms(const struct effects *effects)
{
	if (!effects->is_watching)
		return -1;

	return (int)howmany(saturating_sub(effects->due_ns, clock_now_ns()), MS_NS);
}

struct effect_report effects_look(struct effects *effects, pid_t root)
{
	struct look look = { .effects = effects };
	uint64_t age_ns = saturating_sub(clock_read_ns(CLOCK_REALTIME_COARSE), effects->began_ns);
	uint64_t cpu_before_ns, interval_ns;

	if (!effects->is_watching)
		return (struct effect_report){ 0 };

	cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	if (root)
		tree_list(effects->proc_fd, root, &look.processes);
	if (!*effects->report.deed)
		effects_check(&look);

	process_list_free(&look.processes);
	interval_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) * REST_FACTOR;
	interval_ns = MAX(interval_ns, MIN(MAX(age_ns / 4, MIN_INTERVAL_NS), MAX_INTERVAL_NS));
	effects->due_ns = clock_now_ns() + interval_ns;
	return effects->report;
}

struct effect_report effects_look_before_stop(struct effects *effects, pid_t root)
{
	CLEANUP(process_list_free) struct process_list suspended = { 0 };
	struct effect_report report = effects_look(effects, root);

	if (!*report.deed) {
		tree_suspend(effects->proc_fd, root, &suspended);
		tree_await_stops(effects->proc_fd, &suspended);
		report = effects_look(effects, root);
		report.is_suspended = true;
	}
	return report;
}

struct effect_report effects_end(struct effects *effects)
{
	struct effect_report report = effects_look(effects, 0);

	report.earlier.until_ns = effects->is_watching ? clock_read_ns(CLOCK_REALTIME) : 0;
	effects->is_watching = false;
	given_files_free(&effects->files);
	free(TAKE(effects->draft_name));
	return report;
}

void effects_open(struct effects *effects, const int *replaced)
{
	inherited_open(&effects->inherited, effects->proc_fd, replaced);
}

void effects_close(struct effects *effects)
{
	inherited_close(&effects->inherited);
}
