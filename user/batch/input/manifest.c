#include "batch/input/manifest.h"

#include <jansson.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "batch/input/command.h"

static const struct {
	const char *key;
	size_t offset;
} amounts[] = {
	{ "mem", offsetof(struct request, mem) },
	{ "vmem", offsetof(struct request, vmem) },
	{ "swap", offsetof(struct request, swap) },
	{ "cgswap", offsetof(struct request, swap) },
	{ "pvmem", offsetof(struct request, pvmem) },
	{ "hugetlb", offsetof(struct request, hugetlb) },
};

static int manifest_read_command(const json_t *value, struct manifest_job *job,
				 struct refusal *refusal)
{
	const json_t *word;
	size_t i;

	if (job->shell_text || job->argv.size)
		return refuse(refusal, "\"command\" is given twice");

	if (json_is_string(value) && !text_is_blank(json_string_value(value))) {
		job->shell_text = strdup(json_string_value(value));
		return job->shell_text ? 0 : refuse(refusal, "out of memory");
	}

	json_array_foreach(value, i, word) {
		if (strings_add(&job->argv, json_string_value(word)))
			return refuse(refusal, "word %zu of \"command\" is not a string", i + 1);
	}
	return job->argv.size ?
		       0 :
		       refuse(refusal, "\"command\" must be shell text, or a list of words");
}

static int manifest_read_amount(const char *key, const char *text, struct amount *amount,
				struct refusal *refusal)
{
	const char *problem = units_parse_size(text, &amount->bytes);

	if (amount->asked)
		return refuse(refusal, "\"%s\" is given twice", key);

	amount->asked = true;
	return problem ? refuse(refusal, "%s: '%.60s' %s", key, text, problem) : 0;
}

static int manifest_read_field(const char *key, const json_t *value, struct manifest_job *job,
			       struct refusal *refusal)
{
	AUTO_FREE char *text = json_is_string(value) ? strdup(json_string_value(value)) :
						       json_dumps(value, JSON_ENCODE_ANY);
	const char *problem;

	if (!text)
		return refuse(refusal, "out of memory");
	if (!strcasecmp(key, "command"))
		return manifest_read_command(value, job, refusal);

	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
		/* Tools that convert a table to JSON write an empty cell as null or "". */
		if (!strcasecmp(key, amounts[i].key))
			return json_is_null(value) || !*text ?
				       0 :
				       manifest_read_amount(
					       key, text,
					       (void *)((char *)&job->request + amounts[i].offset),
					       refusal);
	}

	if (!strcasecmp(key, "name")) {
		free(job->name);
		job->name = json_is_null(value) ? NULL : TAKE(text);
		return 0;
	}
	if (strcasecmp(key, "exclusive") != 0)
		return refuse(
			refusal,
			"\"%.60s\" is not one of command, name, mem, vmem, swap, pvmem, hugetlb and exclusive",
			key);

	problem = json_is_null(value) ? NULL : units_parse_boolean(text, &job->request.exclusive);
	return problem ? refuse(refusal, "exclusive: '%.60s' %s", text, problem) : 0;
}

/*
 * Fills what a line leaves out from the flags. Two of mem, vmem and swap determine the third, so a
 * line that gives vmem, or both of the others, takes none of the three from the flags.
 */
static void manifest_fill_in(struct request *request, const struct request *flags)
{
	if (!request->vmem.asked && !(request->mem.asked && request->swap.asked)) {
		if (!request->mem.asked && !request->swap.asked)
			request->vmem = flags->vmem;
		request->mem = request->mem.asked ? request->mem : flags->mem;
		request->swap = request->swap.asked ? request->swap : flags->swap;
	}
	request->pvmem = request->pvmem.asked ? request->pvmem : flags->pvmem;
	request->hugetlb = request->hugetlb.asked ? request->hugetlb : flags->hugetlb;
}

int manifest_parse(const char *line, const struct request *flags, struct manifest_job *job,
		   struct refusal *refusal)
{
	json_error_t error;
	json_auto_t *object = json_loads(line, JSON_REJECT_DUPLICATES, &error);
	const json_t *value;
	const char *key;

	*job = (struct manifest_job){ .request.exclusive = flags->exclusive };
	if (!json_is_object(object))
		return refuse(refusal, "each line must be one JSON object%s%s", object ? "" : ": ",
			      object ? "" : error.text);

	json_object_foreach(object, key, value) {
		int err = manifest_read_field(key, value, job, refusal);

		if (err)
			return err;
	}
	if (!job->shell_text && !job->argv.size)
		return refuse(refusal, "there is no \"command\"");

	manifest_fill_in(&job->request, flags);
	if (!job->name)
		job->name = job->shell_text ? strdup(job->shell_text) : strings_join(&job->argv);
	return job->name ? 0 : refuse(refusal, "out of memory");
}

void manifest_job_free(struct manifest_job *job)
{
	free(job->name);
	free(job->shell_text);
	free(job->argv.argz);
	*job = (struct manifest_job){ 0 };
}

/* argv names the default shell, so that --shell changes neither the item's key nor its shard. */
int manifest_read_item(struct items *items, const char *line, struct item *item)
{
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	int err =
		manifest_parse(line, &items->request, &job, &items->refusal) ?:
			limits_resolve(items->rules, &job.request, &item->limits, &items->refusal);

	if (err)
		return err;

	items->swap_was_cut |= item->limits.swap_was_cut;
	item->is_shell_text = job.shell_text;
	err = job.shell_text ?
		      command_add_shell(&item->argv, COMMAND_DEFAULT_SHELL, job.shell_text) :
		      strings_append(&item->argv, &job.argv);
	return err || strings_add(&item->columns, job.name) ?
		       refuse(&items->refusal, "out of memory") :
		       0;
}

static bool manifest_line_may_need_cgroups(const char *line)
{
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	struct refusal refusal;

	if (!strcasestr(line, "swap") && !strcasestr(line, "vmem") && !strcasestr(line, "hugetlb"))
		return false;

	return manifest_parse(text_skip_bom(line), &(struct request){ 0 }, &job, &refusal) ||
	       job.request.swap.asked || job.request.vmem.asked || job.request.hugetlb.asked;
}

bool manifest_may_need_cgroups(const char *path)
{
	AUTO_FCLOSE FILE *file = NULL;
	AUTO_FREE char *line = NULL;
	struct stat status;
	int err;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return true;

	file = fopen(path, "re");
	if (!file)
		return true;

	while (!(err = text_file_read_line(file, &line))) {
		if (manifest_line_may_need_cgroups(line))
			return true;
	}
	return err != -ENODATA;
}
