#include "host/keyfile.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"

static int keyfile_parse(const char *text, uint64_t *value)
{
	char *end;

	text += strspn(text, ": \t");
	if (!isdigit((unsigned char)*text))
		return -EBADMSG;

	/* Kernel counters sometimes wrap below zero. Clamping keeps sums from overflowing. */
	*value = strtoull(text, &end, 10);
	*value = MIN(*value, UNITS_MAX_BYTES);
	if (!strncmp(end, " kB", 3))
		*value = MIN(*value * KIB, UNITS_MAX_BYTES);
	return 0;
}

/* Returns what follows the key, or NULL. */
static const char *keyfile_find_key(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = text; *line; line += strspn(line, "\n")) {
		if (!strncmp(line, key, length) && (line[length] == ':' || line[length] == ' '))
			return line + length + 1;
		line = strchrnul(line, '\n');
	}
	return NULL;
}

int keyfile_find(const char *text, const char *key, uint64_t *value)
{
	text = keyfile_find_key(text, key);
	return text ? keyfile_parse(text, value) : -ENODATA;
}

int keyfile_find_signals(const char *text, const char *key, uint64_t *mask)
{
	text = keyfile_find_key(text, key);
	*mask = text ? strtoull(text, NULL, 16) : 0;
	return text ? 0 : -ENODATA;
}

uint64_t keyfile_value(const char *text, const char *key)
{
	uint64_t value;

	return keyfile_find(text, key, &value) ? 0 : value;
}

int keyfile_read_number(int dir_fd, const char *name, uint64_t *value)
{
	char text[32];
	int err = file_read(dir_fd, name, text, sizeof(text));

	if (err)
		return err;

	/* cgroup v1 writes "no limit" as a number near 2^63. */
	err = strncmp(text, "max", 3) ? keyfile_parse(text, value) : (*value = UNITS_MAX_BYTES, 0);
	if (!err && *value == UNITS_MAX_BYTES)
		*value = UINT64_MAX;
	return err;
}
