#include "daemon/journal_sink.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/text.h"
#include "daemon/trace_format.h"

/* docs/incidents.md gives this id, so it must never change. */
#define STOP_MESSAGE_ID "5c1f0b7e9a6d4e38b2c47d10e8a3f695"

#define MAX_BACKLOG 1000

struct journal_entry {
	struct work work;
	struct daemon_action stop;
	char *text;
};

bool journal_sink_is_stderr(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat file;
	AUTO_FREE char *own =
		stream && !fstat(STDERR_FILENO, &file) ?
			text_format("%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino) :
			NULL;

	return own && !strcmp(own, stream);
}

static void journal_sink_write(struct work *work)
{
	AUTO_FREE struct journal_entry *entry = (struct journal_entry *)work;
	const struct daemon_action *stop = &entry->stop;
	const struct candidate *victim = &stop->candidate;
	AUTO_FREE char *name = text_escape(victim->name);
	AUTO_FREE char *cgroup = text_escape(victim->cgroup);
	AUTO_FREE char *text = entry->text;

	/* clang-format off */
	sd_journal_send("MESSAGE=highwaterd: %s", text ?: "", "MESSAGE_ID=" STOP_MESSAGE_ID,
		"PRIORITY=%d", LOG_WARNING, "SYSLOG_IDENTIFIER=highwaterd",
		"HIGHWATER_VICTIM=%s", victim_kind_names[victim->kind],
		"HIGHWATER_REASON=%s", daemon_reason_names[stop->reason],
		"HIGHWATER_RULE=%s", victim_rule_names[victim->rule],
		"HIGHWATER_DRYRUN=%d", stop->kind == DAEMON_STOP,
		"HIGHWATER_NAME=%s", name ?: "", "HIGHWATER_CGROUP=%s", cgroup ?: "",
		"HIGHWATER_PID=%" PRIu64, victim->pid, "HIGHWATER_UID=%" PRIu64, victim->uid,
		"HIGHWATER_PROCESSES=%" PRIu64, victim->processes,
		"HIGHWATER_USAGE_BYTES=%" PRIu64, victim->usage_bytes,
		"HIGHWATER_GROWTH_BYTES=%" PRIu64, victim->growth_bytes,
		"HIGHWATER_AVAILABLE_BYTES=%" PRIu64, stop->room.available_bytes, NULL);
	/* clang-format on */
}

void journal_sink_post(struct worker *printer, const struct daemon_action *stop, const char *text)
{
	struct journal_entry *entry =
		worker_backlog(printer) < MAX_BACKLOG ? malloc(sizeof(*entry)) : NULL;

	if (!entry)
		return;

	*entry = (struct journal_entry){ { .run = journal_sink_write }, *stop, text_escape(text) };
	worker_post(printer, &entry->work);
}
