#include "daemon/state/incident_print.h"

#include <inttypes.h>
#include <time.h>

#include "base/json.h"
#include "base/text_file.h"
#include "base/units.h"
#include "brake/stack_frames.h"
#include "daemon/state/curve_print.h"
#include "daemon/state/incident_file.h"

static uint64_t incident_number(const json_t *object, const char *key)
{
	return (uint64_t)MAX(json_integer_value(json_object_get(object, key)), 0);
}

static const char *incident_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool incident_is_dry(const json_t *incident)
{
	return json_is_true(json_object_get(incident, "dryrun"));
}

/* A damaged line is reported and skipped, so that it costs only its own incident. */
static int incident_read_file(const char *path, json_t *incidents)
{
	AUTO_FCLOSE FILE *file = path ? fopen(path, "re") : NULL;
	AUTO_FREE char *line = NULL;
	size_t number = 1;
	int err;

	if (!file)
		return errno == ENOENT || errno == ENOTDIR ?
			       0 :
			       log_errno(last_error(), "cannot read %s", path ?: "");

	for (; !(err = text_file_read_line(file, &line)); number++) {
		json_auto_t *incident = json_loads(text_skip_bom(line), 0, NULL);

		if (incident_number(incident, "version") > INCIDENT_VERSION)
			return log_fail(-EPROTONOSUPPORT, "%s:%zu is from a newer highwater", path,
					number);
		if (incident_number(incident, "version"))
			json_array_append(incidents, incident);
		else if (!text_is_blank(line))
			log_error("%s:%zu is damaged, and is skipped", path, number);
	}
	return err == -ENODATA ? 0 :
				 log_fail(err, "%s:%zu: %s", path, number, text_file_explain(err));
}

/* A figure that an incident lacks is shown like 0. */
static const struct {
	const char *heading, *key;
} columns[] = {
	{ "frees", "usage_bytes" },	  { "growth", "growth_bytes" },
	{ "ahead", "ahead_bytes" },	  { "bounded", "bounded_bytes" },
	{ "reserved", "reserved_bytes" }, { "usual", "usual_bytes" },
	{ "score", "score_bytes" },
};

static void incident_print_candidate(const char *role, const json_t *candidate)
{
	AUTO_FREE char *name = text_escape(incident_text(candidate, "name"));
	const char *stop = incident_text(candidate, "stop");

	printf("  %-9s", role);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		uint64_t bytes = incident_number(candidate, columns[i].key);

		printf(" %8s", bytes ? SIZE(bytes) : "-");
	}
	if (!strcmp(stop, "first") || !strcmp(stop, "last"))
		printf(" %5s", stop);
	else
		printf(" %5lld", json_integer_value(json_object_get(candidate, "oom_score_adj")));
	printf("  %s\n", name ?: "");
}

static void incident_print_table(const json_t *incident)
{
	AUTO_FREE char *rule = text_escape(incident_text(incident, "decided_by"));
	const json_t *entry;
	size_t i;

	if (rule && *rule)
		printf("  the rule \"%s\" decided, which took a score of at least %s\n", rule,
		       SIZE(incident_number(incident, "least_bytes")));
	printf("  %-9s", "");
	for (i = 0; i < ARRAY_SIZE(columns); i++)
		printf(" %8s", columns[i].heading);
	puts("  rank");
	incident_print_candidate(incident_is_dry(incident) ? "chosen" : "stopped",
				 json_object_get(incident, "victim"));
	json_array_foreach(json_object_get(incident, "runners_up"), i, entry)
		incident_print_candidate("runner-up", entry);

	json_array_foreach(json_object_get(incident, "paused"), i, entry) {
		AUTO_FREE char *name = text_escape(incident_text(entry, "process"));

		printf("  %s (pid %" PRIu64 ") was %s for %s\n", name ?: "",
		       incident_number(entry, "pid"),
		       json_is_true(json_object_get(entry, "suspended")) ? "suspended" : "parked",
		       DURATION(incident_number(entry, "duration_ms") * MS_NS));
	}
}

static void incident_print_episode(const json_t *incident)
{
	const json_t *largest = json_object_get(incident, "victim"),
		     *cost = json_object_get(incident, "cost");
	AUTO_FREE char *name = text_escape(incident_text(largest, "name"));

	printf("  compilers took turns, of which the largest was %s with %s\n", name ?: "",
	       SIZE(incident_number(largest, "usage_bytes")));
	if (!cost) {
		puts("  the daemon ended before the shortage did");
		return;
	}

	printf("  in %s, %" PRIu64 " were rewound, which lost %s of CPU time, %" PRIu64
	       " paused, and %" PRIu64 " held at their start\n",
	       DURATION(incident_number(incident, "duration_ms") * MS_NS),
	       incident_number(cost, "rewinds"),
	       DURATION(incident_number(cost, "lost_cpu_ms") * MS_NS),
	       incident_number(cost, "pauses"), incident_number(cost, "holds"));
}

static void incident_print_details(const json_t *victim)
{
	static const char *const keys[] = { "container", "pod", "namespace", "command" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		AUTO_FREE char *text = text_escape(incident_text(victim, keys[i]));

		if (text && *text)
			printf("  %s: %s\n", keys[i], text);
	}
	curve_print(victim);
	stack_frames_print(json_object_get(victim, "stack"), stdout);
}

static void incident_print_kernel_kill(const json_t *incident)
{
	const json_t *victim = json_object_get(incident, "victim");
	AUTO_FREE char *name = text_escape(incident_text(victim, "name"));
	AUTO_FREE char *cgroup = text_escape(incident_text(victim, "cgroup"));
	uint64_t limit_bytes = incident_number(incident, "limit_bytes");

	if (limit_bytes)
		printf("a cgroup was at its limit of %s\n", SIZE(limit_bytes));
	else
		puts("the host ran out of memory");
	printf("  the kernel killed %s, which held %s\n  cgroup: %s\n", name ?: "",
	       SIZE(incident_number(victim, "usage_bytes")), cgroup ?: "");
}

static void incident_print_stop(const json_t *incident)
{
	AUTO_FREE char *outcome = text_escape(incident_text(incident, "outcome"));

	printf("%s%s was available, ", incident_is_dry(incident) ? "dry run: " : "",
	       SIZE(incident_number(incident, "available_bytes")));
	if (!strcmp(incident_text(incident, "rule"), "thrashing"))
		printf("and the host was thrashing (full pressure %g%%)\n",
		       json_number_value(json_object_get(incident, "pressure")));
	else
		printf("and the reserve was %s\n",
		       SIZE(incident_number(incident, "reserve_bytes")));

	if (outcome && !strcmp(outcome, "requeued")) {
		incident_print_episode(incident);
		return;
	}

	incident_print_table(incident);
	if (incident_is_dry(incident))
		puts("  it would have been stopped, but no signal was sent");
	else if (!outcome || !strcmp(outcome, "unknown"))
		puts("  the daemon ended before the victim did");
	else
		printf("  %s after %s, which freed %s\n", outcome,
		       DURATION(incident_number(incident, "duration_ms") * MS_NS),
		       SIZE(incident_number(incident, "freed_bytes")));
}

static void incident_print(const json_t *incident)
{
	char date[32] = "";
	struct tm time = { 0 };
	time_t seconds;

	strptime(incident_text(incident, "time"), "%FT%TZ", &time);
	seconds = timegm(&time);
	if (localtime_r(&seconds, &time))
		strftime(date, sizeof(date), "%F %T", &time);

	printf("%s  ", date);
	if (!strcmp(incident_text(incident, "rule"), "kernel"))
		incident_print_kernel_kill(incident);
	else
		incident_print_stop(incident);
	incident_print_details(json_object_get(incident, "victim"));
}

static int incident_read_folder(const char *folder, json_t *incidents)
{
	int err = 0;

	for (int is_older = true; !err && is_older >= false; is_older--) {
		char name[INCIDENT_NAME_BYTES];
		AUTO_FREE char *path = NULL;

		incident_file_name(geteuid(), is_older, name);
		path = text_format("%s/%s", folder, name);
		err = incident_read_file(path, incidents);
	}
	return err;
}

/* Adds those that the daemon could not write to the folder, in the order of time. */
static int incident_add_unsaved(const char *folder, json_t *incidents)
{
	AUTO_FREE char *spare = incident_file_spare_folder(folder);
	json_auto_t *unsaved = json_array();
	int err = spare && !access(spare, X_OK) ? incident_read_folder(spare, unsaved) : 0;
	json_t *incident;
	size_t i;

	json_array_foreach(unsaved, i, incident) {
		size_t at = json_array_size(incidents);

		while (at && strcmp(incident_text(json_array_get(incidents, at - 1), "time"),
				    incident_text(incident, "time")) > 0)
			at--;
		json_array_insert(incidents, at, incident);
	}
	if (json_array_size(unsaved))
		log_error(
			"the daemon could not write %zu of these incidents in %s, so a boot will lose them",
			json_array_size(unsaved), folder);
	return err;
}

int incident_print_all(const char *folder, bool json)
{
	json_auto_t *all = json_pack("{s[]}", "incidents");
	json_t *incidents = json_object_get(all, "incidents"), *incident;
	int err = incident_read_folder(folder, incidents);
	size_t i;

	err = incident_add_unsaved(folder, incidents) ?: err;
	if (err || json)
		return err ?: json_print(all);

	if (!json_array_size(incidents))
		printf("no incident%s is recorded in %s\n", geteuid() ? " of yours" : "", folder);
	json_array_foreach(incidents, i, incident) {
		if (i)
			putchar('\n');
		incident_print(incident);
	}
	return 0;
}
