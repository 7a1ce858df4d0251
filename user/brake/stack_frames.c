#include "brake/stack_frames.h"

#include "base/json.h"

#define SHOWN_FRAMES 12

/* The name of a C++ template can run to thousands of characters. */
#define SHOWN_NAME_BYTES 120

json_t *stack_frames_json(const char *text)
{
	AUTO_FREE char *copy = text ? strdup(text) : NULL;
	json_t *frames = json_array();

	for (char *rest = copy; rest;) {
		char *function = strsep(&rest, "\n");
		const char *offset = strsep(&function, "\t"), *module = strsep(&function, "\t");

		if (function)
			json_array_append_new(frames, json_pack("{so so so}", "function",
								json_text(function), "module",
								json_text(module), "offset",
								json_text(offset)));
	}
	return frames;
}

static char *stack_frames_member(const json_t *frame, const char *key)
{
	return text_escape(json_string_value(json_object_get(frame, key)) ?: "");
}

static void stack_frames_print_one(const json_t *frame, FILE *out)
{
	AUTO_FREE char *function = stack_frames_member(frame, "function");
	AUTO_FREE char *module = stack_frames_member(frame, "module");
	AUTO_FREE char *offset = stack_frames_member(frame, "offset");

	if (!function || !module || !offset)
		return;

	if (*function)
		fprintf(out, "    %.*s%s (%s)\n", SHOWN_NAME_BYTES, function,
			strlen(function) > SHOWN_NAME_BYTES ? "..." : "", module);
	else
		fprintf(out, "    %s%s%s\n", module, *module ? "+" : "", offset);
}

void stack_frames_print(const json_t *frames, FILE *out)
{
	size_t count = json_array_size(frames);

	if (count)
		fputs("  where it was growing, from one sample, which need not be where most of its memory went:\n",
		      out);
	for (size_t i = 0; i < MIN(count, SHOWN_FRAMES); i++)
		stack_frames_print_one(json_array_get(frames, i), out);
	if (count > SHOWN_FRAMES)
		fprintf(out, "    and %zu more, which --json lists\n", count - SHOWN_FRAMES);
}
