#include "simulate/source.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "base/text_file.h"

int profile_source_read_trace(struct profile_source *source, struct trace_reader *reader,
			      struct policy_config *config)
{
	struct record header = { 0 };
	int err = record_read(reader, &header);

	*config = header.config;
	return err ?: profile_extract(reader, &source->list);
}

int profile_source_open_file(struct profile_source *source, const char *path)
{
	source->path = path;
	source->file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	return source->file ? 0 : log_errno(last_error(), "cannot read %s", path);
}

static int profile_source_read_line(struct profile_source *source, struct profile **profile)
{
	const char *problem;

	do {
		int err = text_file_read_line(source->file, &source->line);

		source->line_number++;
		if (err == -ENODATA)
			return err;
		if (err)
			return log_fail(err, "%s:%" PRIu64 ": %s", source->path,
					source->line_number, text_file_explain(err));
	} while (text_is_blank(text_skip_bom(source->line)));

	problem = profile_parse(text_skip_bom(source->line), profile);
	if (!problem)
		return 0;

	profile_free(*profile);
	return log_fail(-EINVAL, "%s:%" PRIu64 ": %s", source->path, source->line_number, problem);
}

int profile_source_next(void *context, struct profile **profile)
{
	struct profile_source *source = context;

	if (source->file)
		return profile_source_read_line(source, profile);
	if (!source->list)
		return -ENODATA;

	*profile = source->list;
	source->list = source->list->next;
	return 0;
}

void profile_source_close(struct profile_source *source)
{
	while (source->list) {
		struct profile *profile = source->list;

		source->list = profile->next;
		profile_free(profile);
	}
	if (source->file)
		fclose(source->file);
	free(source->line);
}
