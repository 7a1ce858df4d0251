/* Whether the work that a process has done so far has taken it past the point of no return. */
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "brake/rewind_plan.h"
#include "host/keyfile.h"
#include "rules/arguments.h"

/* rustc's first thread reads its libraries, and a second one the sources. */
#define RUSTC_READING_THREADS 2

static const char *rewind_work_check_files(const struct rewind_plan *plan, char *const *argv)
{
	const char *output = arguments_value(argv, "-o");
	struct stat written = { 0 }, file;
	bool has_input = false;

	if (output)
		exec_image_stat_path(plan->process_fd, output, &written);

	for (argv++; *argv; argv++) {
		if (**argv == '-' || exec_image_stat_path(plan->process_fd, *argv, &file))
			continue;
		if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode))
			return "a pipe among its arguments";
		if (!S_ISREG(file.st_mode) || rewindable_precedes_no_input(argv[-1]))
			continue;
		if (stat_is_same_file(&file, &written))
			return "its output among its inputs";
		if (!plan->kind && rewind_plan_saw_change(plan, &file))
			return "changed a file that it was given";

		has_input = true;
	}
	return has_input || !plan->kind ? NULL : "no file as its input";
}

/* rustc moves the metadata into place, and then says so. cargo panics at hearing that twice. */
static bool rewind_work_has_told_of_metadata(const struct rewind_plan *plan, char *const *argv,
					     uint64_t written_bytes)
{
	const char *folder = arguments_value(argv, "--out-dir");
	const char *crate = arguments_value(argv, "--crate-name");
	const char *suffix = arguments_find(argv, "?(-C)extra-filename=*");
	AUTO_FREE char *path = NULL;
	struct stat file;
	int err;

	if (!arguments_find(argv, "?(--json=)?(*,)artifacts?(,*)"))
		return false;
	if (!folder || !crate || arguments_find(argv, "@(-o|?(--emit=)?(*,)metadata=*[/.]*)"))
		return written_bytes;

	path = text_format("%s/lib%s%s.rmeta", folder, crate,
			   suffix ? strchr(suffix, '=') + 1 : "");
	err = path ? exec_image_stat_path(plan->process_fd, path, &file) : -ENOMEM;
	return err ? err != -ENOENT : rewind_plan_saw_change(plan, &file);
}

/* rustc has a thread that does nothing but read tokens. */
static bool rewind_work_has_taken_tokens(const struct rewind_plan *plan)
{
	AUTO_CLOSEDIR DIR *threads = file_open_folder(plan->process_fd, "task");
	const struct dirent *entry;
	int readers = 0;

	while (threads && (entry = readdir(threads))) {
		char name[NAME_MAX + sizeof("/io")], io[KIB];

		snprintf(name, sizeof(name), "%s/io", entry->d_name);
		readers += *entry->d_name != '.' &&
			   !file_read(dirfd(threads), name, io, sizeof(io)) &&
			   keyfile_value(io, "rchar");
	}
	return !threads || readers > RUSTC_READING_THREADS;
}

const char *rewind_check_work(const struct rewind_plan *plan, char *const *argv)
{
	uint64_t written_bytes;
	char io[KIB];

	if (file_read(plan->process_fd, "io", io, sizeof(io)) ||
	    keyfile_find(io, "wchar", &written_bytes))
		return REWIND_HIDDEN;
	if (written_bytes && (!plan->kind || rewindable_streams_results(plan->kind, argv)))
		return "written output that another program may have read";
	if (!plan->kind && plan->process.has_reaped)
		return "started another process";
	if (plan->kind == REWINDABLE_GCC && exec_image_variable(&plan->image, "CXX_MODULE_MAPPER"))
		return "a module mapper to talk to";
	if (plan->kind == REWINDABLE_RUSTC &&
	    rewind_work_has_told_of_metadata(plan, argv, written_bytes))
		return "told its build tool that its metadata is ready";
	if (plan->kind == REWINDABLE_RUSTC && plan->has_jobserver &&
	    rewind_work_has_taken_tokens(plan))
		return "taken jobserver tokens, which would be lost";

	return rewind_work_check_files(plan, argv);
}
