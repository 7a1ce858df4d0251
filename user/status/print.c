#include "status/print.h"

#include "base/json.h"
#include "status/table.h"

#define REPLY_TIMEOUT_NS (2 * SECOND_NS)

static json_t *status_job_json(const struct snapshot_job *job)
{
	/* clang-format off */
	return json_pack("{sI sI so ss sI sI sI sI sI sI sI so}",
		"job", job->id, "pid", job->pid, "name", json_text(job->name),
		"state", snapshot_state_name(job->state), "attempt", job->attempt,
		"usage_bytes", job->usage_bytes, "peak_bytes", job->peak_bytes,
		"rate_bytes_per_s", job->rate_bytes_per_s, "projected_bytes", job->projected_bytes,
		"cap_bytes", job->cap_bytes, "paged_bytes", job->paged_bytes,
		"reason", json_text(job->reason));
	/* clang-format on */
}

static json_t *status_snapshot_json(const struct snapshot *snapshot)
{
	const struct snapshot_totals *totals = &snapshot->totals;
	const uint64_t *in_state = totals->in_state;
	json_t *jobs = json_array();

	for (uint64_t i = 0; i < snapshot->count; i++)
		json_array_append_new(jobs, status_job_json(&snapshot->jobs[i]));

	/* clang-format off */
	return json_pack("{so so sf sI sI sI sI sI sf so sI sI sI sI sI sI sI sI sI sI so}",
		"command", json_text(totals->command), "sensor", json_text(totals->sensor),
		"uptime_s", (double)totals->uptime_ns / (double)SECOND_NS,
		"usage_bytes", totals->usage_bytes, "projected_bytes", totals->projected_bytes,
		"peak_bytes", totals->peak_bytes, "budget_bytes", totals->budget_bytes,
		"reserve_bytes", totals->reserve_bytes, "pressure", (double)totals->pressure / 100,
		"hold", json_text(totals->hold),
		"running", in_state[SNAPSHOT_RUNNING], "paused", in_state[SNAPSHOT_PAUSED],
		"stopping", in_state[SNAPSHOT_STOPPING], "queued", in_state[SNAPSHOT_QUEUED],
		"done", totals->done, "failed", totals->failed, "too_big", totals->too_big,
		"stops", totals->stops, "paged_out", totals->paged_out,
		"page_outs", totals->page_outs, "jobs", jobs);
	/* clang-format on */
}

static json_t *status_units_json(const struct snapshot_totals *totals)
{
	json_t *units = json_array();

	for (const struct snapshot_unit *unit = totals->units;
	     unit < totals->units + totals->unit_count; unit++)
		json_array_append_new(
			units, json_pack("{so sI sI so so}", "name", json_text(unit->name),
					 "usage_bytes", unit->usage_bytes, "growth_bytes_per_hour",
					 unit->growth_bytes_per_hour, "reserve_in_s",
					 unit->growth_bytes_per_hour ?
						 json_integer((json_int_t)(unit->reserve_in_ns /
									   SECOND_NS)) :
						 json_null(),
					 "warning", json_text(unit->warning)));
	return units;
}

static json_t *status_reply_json(const struct status_reply *reply)
{
	AUTO_FREE char *user = status_client_user(reply->peer.uid);
	json_t *object = json_pack("{si so so}", "pid", reply->peer.pid, "user", json_text(user),
				   "problem", json_text(reply->problem));

	if (reply->snapshot)
		json_object_update_new(object, status_snapshot_json(reply->snapshot));
	if (reply->snapshot && reply->snapshot->totals.is_daemon)
		json_object_update_new(
			object,
			json_pack("{so so}", "units", status_units_json(&reply->snapshot->totals),
				  "error", json_text(reply->snapshot->totals.error)));
	return object;
}

static json_t *status_shares_json(const struct status_replies *replies)
{
	json_t *shares = json_array();

	for (size_t i = 0; i < replies->run_count; i++) {
		const struct board_entry *entry = &replies->runs[i].entry;
		AUTO_FREE char *user = status_client_user((uid_t)replies->runs[i].uid);

		/* clang-format off */
		json_array_append_new(shares, json_pack("{sI so sI sI sI sI so}",
			"pid", entry->pid, "user", json_text(user),
			"room", entry->room_id, "room_bytes", entry->room_bytes,
			"share_bytes", entry->share_bytes, "usage_bytes", entry->claim.usage_bytes,
			"waits_for", entry->waits_for_pid ? json_integer((json_int_t)entry->waits_for_pid) : json_null()));
		/* clang-format on */
	}
	return shares;
}

static int status_print_json(const struct status_replies *replies)
{
	json_auto_t *all = json_pack("{s[] s[] so}", "daemons", "runners", "shares",
				     status_shares_json(replies));
	int failed = 0;

	for (size_t i = 0; i < replies->count; i++) {
		const struct status_reply *reply = &replies->all[i];
		const char *list = reply->peer.role == REGISTRY_DAEMON ? "daemons" : "runners";

		failed |=
			json_array_append_new(json_object_get(all, list), status_reply_json(reply));
	}
	return failed ? log_errno(-ENOMEM, "cannot build the JSON") : json_print(all);
}

static void status_print_line(UNUSED void *context, UNUSED enum status_table_style style,
			      const char *line)
{
	puts(line);
}

int status_print(bool json)
{
	CLEANUP(status_replies_free) struct status_replies replies = { 0 };
	int err = status_client_query(REPLY_TIMEOUT_NS, &replies);

	if (err)
		return log_errno(err, "cannot read %s", registry_folder());
	if (json)
		return status_print_json(&replies);

	status_table_draw(&replies, 0, status_print_line, NULL);
	return 0;
}
