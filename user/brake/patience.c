#include "brake/patience.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"

#define GROWTH_BYTES MIB

/* statm needs no lock that the victim could be holding. */
static uint64_t patience_resident_bytes(int proc_fd, pid_t victim)
{
	char name[32], text[128] = "";

	snprintf(name, sizeof(name), "%d/statm", victim);
	file_read(proc_fd, name, text, sizeof(text));
	return strtoul(strchrnul(text, ' '), NULL, 10) * (uint64_t)getpagesize();
}

bool patience_lasts(struct patience *patience, pid_t victim)
{
	uint64_t bytes = patience_resident_bytes(patience->proc_fd, victim);

	patience->most_bytes = patience->most_bytes ?: bytes + GROWTH_BYTES;
	return bytes <= patience->most_bytes && clock_now_ns() < patience->until_ns;
}
