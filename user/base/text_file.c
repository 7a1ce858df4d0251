#include "base/text_file.h"

#include <string.h>

#define MAX_LINE_BYTES (4 * MIB)

int text_file_read(const char *path, size_t max_bytes, char **text)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *buffer = NULL;
	size_t length = 0;

	for (size_t room = 0; file && length == room && room <= max_bytes;) {
		char *grown;

		room = MIN(MAX(2 * room, 64 * KIB), max_bytes + 1);
		grown = realloc(buffer, room + 1);
		if (!grown)
			return -ENOMEM;

		buffer = grown;
		length += fread(buffer + length, 1, room - length, file);
		buffer[length] = '\0';
	}
	if (!buffer || ferror(file))
		return last_error();
	if (length > max_bytes)
		return -EFBIG;
	if (strlen(buffer) < length)
		return -EILSEQ;

	*text = TAKE(buffer);
	return 0;
}

int text_file_read_line(FILE *file, char **line)
{
	size_t length = 0;
	int next = 0;

	/* Only the pages that a line reaches take memory. */
	*line = *line ?: malloc(MAX_LINE_BYTES + 1);
	if (!*line)
		return -ENOMEM;

	while (next != '\n' && (next = getc_unlocked(file)) != EOF) {
		if (length == MAX_LINE_BYTES)
			return -E2BIG;
		(*line)[length++] = (char)next;
	}
	(*line)[length] = '\0';
	if (ferror(file))
		return last_error();

	return length ? 0 : -ENODATA;
}

const char *text_file_explain(int err)
{
	if (err == -E2BIG)
		return "the line is longer than the limit of 4 MiB";

	return err == -EILSEQ ? "it holds a NUL byte: is this UTF-16? Save it as UTF-8" :
				strerror(-err);
}
