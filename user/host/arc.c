#include "host/arc.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "host/keyfile.h"

/* A line is a name, a type and a value. */
static uint64_t arc_value(const char *text, const char *line_start)
{
	const char *line = strstr(text, line_start);
	char *value;

	if (!line || !strtoul(line + strlen(line_start), &value, 10))
		return 0;

	return MIN(strtoull(value, NULL, 10), UNITS_MAX_BYTES);
}

uint64_t arc_read_spare_bytes(int proc_fd)
{
	char text[KEYFILE_BYTES];

	if (file_read(proc_fd, "spl/kstat/zfs/arcstats", text, sizeof(text)))
		return 0;

	return saturating_sub(arc_value(text, "\nsize "), arc_value(text, "\nc_min "));
}
