#include "cli/overlap.h"

#include "base/log.h"
#include "state/paths.h"

struct output {
	const char *flag, *path;
	char *real_path; /* NULL without the flag, and for a terminal or a pipe */
	struct stat status;
	bool exists;
};

static bool overlap_is_same_file(const struct output *output, const char *path)
{
	struct stat status;

	return output->exists && path && !stat(path, &status) &&
	       status.st_dev == output->status.st_dev && status.st_ino == output->status.st_ino;
}

static int overlap_refuse(const struct output *output, const char *what, const char *name)
{
	return log_fail(-EINVAL, "%s would write over %s, which is also %s%s. Choose another file",
			output->flag, output->path, what, name);
}

/* Only an item with the same last part is looked at, so a long list costs no system calls. */
static int overlap_check_item(void *context, const struct item *item)
{
	const struct output *output = context;

	for_each_string(column, &item->columns) {
		if (!strcmp(basename(column), basename(output->path)) &&
		    overlap_is_same_file(output, column))
			return overlap_refuse(output, "one of the items", "");
	}
	return 0;
}

static int overlap_check_inputs(const struct settings *settings, struct items *items,
				struct output *output)
{
	const char *list = output->exists ? items_find_file(items, &output->status) : NULL;

	if (list)
		return overlap_refuse(output, "the input ", list);
	if (overlap_is_same_file(output, settings->config.text))
		return overlap_refuse(output, "the file of --config", "");

	return output->exists && !items->dialect.trusts_paths ?
		       items_visit_all(items, overlap_check_item, output) :
		       0;
}

static int overlap_check_stdout(const struct items *items)
{
	struct stat status;
	const char *list = fstat(STDOUT_FILENO, &status) ? NULL : items_find_file(items, &status);

	return list ? log_fail(-EINVAL, "stdout goes to the input %s. Choose another file", list) :
		      0;
}

static void overlap_describe(const char *base, struct output *output)
{
	bool is_special;

	if (!output->path)
		return;

	output->exists = !stat(output->path, &output->status);
	is_special = output->exists && !S_ISREG(output->status.st_mode);
	output->exists &= !is_special;
	output->real_path = is_special ? NULL : paths_resolve(base, output->path);
}

static void overlap_protect(const char *base, const char *path, struct strings *own_paths)
{
	AUTO_FREE char *real_path = path ? paths_resolve(base, path) : NULL;

	if (real_path)
		strings_add(own_paths, real_path);
}

int overlap_check(const struct settings *settings, struct batch *batch)
{
	struct output outputs[] = {
		{ .flag = "--joblog",
		  .path = settings->joblog.text ? joblog_file(settings->joblog.text) : NULL },
		{ .flag = "--summary", .path = settings->summary.text },
		{ .flag = "--record", .path = settings->record.text },
		{ .flag = "--metrics", .path = settings->metrics.text },
	};
	struct strings *own_paths = &batch->result_writer.own_paths;
	AUTO_FREE char *base = getcwd(NULL, 0);
	int err = overlap_check_stdout(&batch->items);

	for (struct output *output = outputs; !err && output < outputs + ARRAY_SIZE(outputs);
	     output++) {
		overlap_describe(base ?: "/", output);
		err = overlap_check_inputs(settings, &batch->items, output);
		for (const struct output *other = outputs; !err && other < output; other++) {
			if (output->real_path && other->real_path &&
			    (!strcmp(output->real_path, other->real_path) ||
			     overlap_is_same_file(output, other->path)))
				err = overlap_refuse(output, "the file of ", other->flag);
		}
	}

	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		overlap_protect(base ?: "/", outputs[i].path, own_paths);
		free(outputs[i].real_path);
	}
	overlap_protect(base ?: "/", settings->config.text, own_paths);
	overlap_protect(base ?: "/", batch->folder, own_paths);
	return err;
}
