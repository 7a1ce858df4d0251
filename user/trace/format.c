#include "trace/format.h"

#include <string.h>

char *trace_encode(const struct trace_format *format, enum record_type type, const void *body,
		   const char *name)
{
	json_auto_t *object = NULL;

	if (type == RECORD_HEADER)
		object = json_pack("{sssi}", "format", format->name, "version", format->version);
	else
		object = type == RECORD_END ? json_pack("{sb}", "end", 1) : json_object();

	if (type != RECORD_END && fields_encode(format->layouts[type].fields, body, object))
		return NULL;
	if (name && json_object_set_new(object, "name", json_string(name)))
		return NULL;

	return json_dumps(object, JSON_COMPACT);
}

static int trace_identify(const struct trace_format *format, json_t *object,
			  struct trace_line *line)
{
	const char *name;
	json_int_t version;

	for (line->type = RECORD_OBSERVATION; line->type < RECORD_END; line->type++) {
		if (json_object_get(object, format->layouts[line->type].fields[0].key))
			return 0;
	}
	if (json_is_true(json_object_get(object, "end")))
		return 0;

	line->type = RECORD_HEADER;
	if (json_unpack(object, "{sssI}", "format", &name, "version", &version) || version < 1 ||
	    strcmp(name, format->name) != 0)
		return -EBADMSG;
	if (version > format->version)
		return -EPROTONOSUPPORT;

	line->version = (int)version;
	return 0;
}

int trace_decode(const struct trace_format *format, const char *text, struct trace_line *line)
{
	json_auto_t *object = json_loads(text, 0, NULL);
	const char *name = json_string_value(json_object_get(object, "name"));
	const struct record_layout *layout;
	int err = trace_identify(format, object, line);

	line->name = NULL;
	if (err || line->type == RECORD_END)
		return err;

	layout = &format->layouts[line->type];
	memset(line->body, 0, layout->body_size);
	err = fields_decode(layout->fields, object, format->max_ns, line->body);
	if (err || !name)
		return err;

	line->name = strdup(name);
	return line->name ? 0 : -ENOMEM;
}
