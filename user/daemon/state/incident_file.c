#include "daemon/state/incident_file.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>

#include "base/file.h"
#include "base/json.h"
#include "daemon/evidence.h"
#include "daemon/messages.h"
#include "daemon/trace_format.h"

#define FULL_BYTES (512 * KIB)

void incident_file_name(uid_t uid, bool is_older, char name[INCIDENT_NAME_BYTES])
{
	if (uid)
		snprintf(name, INCIDENT_NAME_BYTES, "incidents-%u.jsonl%s", uid,
			 is_older ? ".1" : "");
	else
		snprintf(name, INCIDENT_NAME_BYTES, "incidents.jsonl%s", is_older ? ".1" : "");
}

char *incident_file_spare_folder(const char *path)
{
	AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *whole = text_format("%s/%s", here ?: "", path);
	uint64_t hash = TEXT_HASH_START;
	const char *part;

	/* The folder may not exist, so its path is compared part by part and is not resolved. */
	for (char *rest = whole; (part = strsep(&rest, "/"));) {
		if (*part && strcmp(part, ".") != 0)
			hash = text_hash(hash, part);
	}
	return text_format(DAEMON_RUN_FOLDER "/unsaved-%016" PRIx64, hash);
}

static json_t *incident_candidate_json(const struct candidate *candidate)
{
	AUTO_FREE char *name = daemon_message_name(candidate);

	/* clang-format off */
	return json_pack("{so ss so sI sI so sI sI sI sI sI sI sI sI ss ss sI sI}",
		"name", json_text(name), "kind", victim_kind_names[candidate->kind],
		"process", json_text(candidate->name), "pid", candidate->pid, "uid", candidate->uid,
		"cgroup", json_text(candidate->cgroup), "processes", candidate->processes,
		"usage_bytes", candidate->usage_bytes, "growth_bytes", candidate->growth_bytes,
		"leak_bytes", candidate->leak_bytes, "ahead_bytes", candidate->ahead_bytes,
		"bounded_bytes", candidate->bounded_bytes,
		"reserved_bytes", candidate->reserved_bytes, "usual_bytes", candidate->usual_bytes,
		"memory", memory_kind_names[candidate->memory],
		"stop", candidate->preferred ? "first" : candidate->avoided ? "last" : "default",
		"oom_score_adj", (json_int_t)candidate->weight - 1000,
		"score_bytes", candidate->score_bytes);
	/* clang-format on */
}

static json_t *incident_victim_json(const struct incident *incident)
{
	json_t *victim = incident_candidate_json(&incident->stop.candidate);
	json_auto_t *evidence = evidence_read(incident->details.evidence_fd);
	const struct curve *curve = &incident->details.curve;
	json_t *points = json_array();

	for (size_t i = 0; i < curve->count; i++)
		json_array_append_new(points,
				      json_pack("{sI sI}", "before_ms",
						(curve->points[curve->count - 1].time_ns -
						 curve->points[i].time_ns) /
							MS_NS,
						"usage_bytes", curve->points[i].usage_bytes));
	json_object_update(victim, evidence);
	json_object_set_new(victim, "curve", points);
	json_object_set_new(victim, "curve_of",
			    json_string(incident->details.curve_is_cgroups ? "cgroup" : "process"));
	return victim;
}

static json_t *incident_pauses_json(const struct pause_list *pauses, uid_t viewer)
{
	json_t *list = json_array();

	for (const struct pause *pause = pauses->all; pause < pauses->all + pauses->count;
	     pause++) {
		if (viewer && pause->uid != viewer)
			continue;

		/* clang-format off */
		json_array_append_new(list, json_pack("{so sI sI sI sb}",
			"process", json_text(pause->name), "pid", pause->pid, "uid", pause->uid,
			"duration_ms", (pause->duration_ns + MS_NS - 1) / MS_NS,
			"suspended", pause->was_suspended));
		/* clang-format on */
	}
	return list;
}

static const char *incident_outcome(const struct incident *incident)
{
	if (incident->stop.kind == DAEMON_REQUEUE)
		return "requeued";
	if (incident->stop.kind == DAEMON_STOP)
		return "none";
	if (incident->end.kind == DAEMON_GONE)
		return incident->was_killed ? "killed" : "terminated";

	return incident->end.kind == DAEMON_SURVIVOR ? "survived" : "unknown";
}

static json_t *incident_cost_json(const struct incident *incident)
{
	const struct requeue_cost *cost = &incident->end.cost;

	if (incident->end.kind != DAEMON_REQUEUED)
		return NULL;

	return json_pack("{sI sI sI sI}", "rewinds", cost->rewinds, "pauses", cost->pauses, "holds",
			 cost->holds, "lost_cpu_ms", cost->lost_cpu_ns / MS_NS);
}

static json_t *incident_json(const struct incident *incident, json_t *victim, uid_t viewer)
{
	const struct room *before = &incident->stop.room, *after = &incident->end.room;
	time_t seconds = (time_t)(incident->time_ns / SECOND_NS);
	uint64_t freed_bytes =
		incident->stop.reason == DAEMON_KERNEL ?
			incident->stop.candidate.usage_bytes :
			saturating_sub(after->available_bytes + after->swap_free_bytes,
				       before->available_bytes + before->swap_free_bytes);
	json_t *runners_up = json_array();
	struct tm utc = { 0 };
	char date[32];

	for (size_t i = 0; i < incident->runner_up_count; i++) {
		if (!viewer || incident->runners_up[i].uid == viewer)
			json_array_append_new(runners_up,
					      incident_candidate_json(&incident->runners_up[i]));
	}
	strftime(date, sizeof(date), "%FT%TZ", gmtime_r(&seconds, &utc));

	/* clang-format off */
	return json_pack("{si ss sb ss ss sI sI sI sI sf sO so so ss so* sI sI}",
		"version", INCIDENT_VERSION, "time", date, "dryrun", incident->stop.kind == DAEMON_STOP,
		"rule", daemon_reason_names[incident->stop.reason],
		"decided_by", victim_rule_names[incident->stop.candidate.rule],
		"least_bytes", incident->stop.candidate.least_bytes,
		"available_bytes", before->available_bytes,
		"reserve_bytes", incident->stop.reserve_bytes,
		"limit_bytes", incident->details.limit_bytes,
		"pressure", (double)before->pressure / 100,
		"victim", victim,
		"runners_up", runners_up, "paused", incident_pauses_json(&incident->pauses, viewer),
		"outcome", incident_outcome(incident), "cost", incident_cost_json(incident),
		"duration_ms", incident->end.since_stop_ns / MS_NS,
		"freed_bytes", freed_bytes);
	/* clang-format on */
}

/* With an ACL the file stays root's, so the user cannot change it, and no CAP_CHOWN is needed. */
static int incident_file_let_read(int fd, uid_t uid)
{
	const uint32_t nobody = htole32((uint32_t)ACL_UNDEFINED_ID);
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = { { htole32(POSIX_ACL_XATTR_VERSION) },
		  { { htole16(ACL_USER_OBJ), htole16(ACL_READ | ACL_WRITE), nobody },
		    { htole16(ACL_USER), htole16(ACL_READ), htole32(uid) },
		    { htole16(ACL_GROUP_OBJ), 0, nobody },
		    { htole16(ACL_MASK), htole16(ACL_READ), nobody },
		    { htole16(ACL_OTHER), 0, nobody } } };

	return fsetxattr(fd, "system.posix_acl_access", &acl, sizeof(acl), 0) ? last_error() : 0;
}

static int incident_file_open(int folder_fd, uid_t viewer)
{
	char name[INCIDENT_NAME_BYTES], older[INCIDENT_NAME_BYTES];
	struct stat file;
	int fd;

	incident_file_name(viewer, false, name);
	incident_file_name(viewer, true, older);
	if (!fstatat(folder_fd, name, &file, 0) && file.st_size >= (off_t)FULL_BYTES)
		renameat(folder_fd, name, folder_fd, older);

	fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 ? last_error() : fd;
}

static int incident_file_write(int folder_fd, const json_t *object, uid_t viewer)
{
	AUTO_FREE char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(6));
	AUTO_CLOSE int fd = folder_fd < 0 ? folder_fd : incident_file_open(folder_fd, viewer);
	AUTO_FREE char *line = NULL;
	char last;

	if (fd < 0)
		return fd;

	/* A full disk may have cut the last line short. That must not damage this one too. */
	if (pread(fd, &last, 1, lseek(fd, 0, SEEK_END) - 1) != 1)
		last = '\n';
	line = text ? text_format("%s%s\n", last == '\n' ? "" : "\n", text) : NULL;
	if (!line)
		return -ENOMEM;

	return file_write_all(fd, line, strlen(line)) ?:
		       viewer			      ? incident_file_let_read(fd, viewer) :
							0;
}

static int incident_file_append_for(int folder_fd, const char *path, json_t *object, uid_t viewer)
{
	json_auto_t *owned = object;
	int err = incident_file_write(folder_fd, object, viewer);
	AUTO_FREE char *spare = err ? incident_file_spare_folder(path) : NULL;
	AUTO_CLOSE int spare_fd =
		spare && !file_make_folder(spare) ? file_open_folder_fd(AT_FDCWD, spare) : -1;

	if (spare_fd >= 0)
		incident_file_write(spare_fd, object, viewer);
	return err;
}

int incident_file_append(int folder_fd, const char *path, const struct incident *incident)
{
	json_auto_t *victim = incident_victim_json(incident);
	uid_t owner = (uid_t)incident->stop.candidate.uid;
	int err = incident_file_append_for(folder_fd, path, incident_json(incident, victim, 0), 0);

	if (!owner)
		return err;

	return incident_file_append_for(folder_fd, path, incident_json(incident, victim, owner), owner) ?:
		       err;
}
