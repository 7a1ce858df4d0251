/* The runner's side of `highwater control`. Each request becomes an observation. */
#include "engine/control.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/rate_limit.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/loop.h"
#include "engine/policy/inspect.h"
#include "engine/policy_config.h"

/* A connection that cannot be accepted, for lack of descriptors, must not keep the loop busy. */
#define REQUESTS_PER_SECOND 100

#define SAY(reply, ...) snprintf((reply)->text, sizeof((reply)->text), __VA_ARGS__)
#define REFUSE(reply, ...) ((reply)->refused = true, SAY(reply, __VA_ARGS__))

static void control_jobs(struct runner *runner, uint64_t slots, struct control_reply *reply)
{
	uint64_t most = policy_config_max_slots(policy_settings(runner->policy));
	uint64_t active;

	if (!slots || slots > most) {
		REFUSE(reply, "this run can have from 1 to %" PRIu64 " jobs at a time", most);
		return;
	}

	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_SET_SLOTS, .slots = slots },
			 NULL);
	active = policy_totals(runner->policy)->active;
	SAY(reply, "now %" PRIu64 " job%s at a time%s", slots, text_plural(slots),
	    active > slots ? ". Those that are running will finish first" : "");
}

static void control_budget(struct runner *runner, const struct control_request *request,
			   struct control_reply *reply)
{
	const struct policy_config *config = policy_settings(runner->policy);
	uint64_t bytes = request->number ?: policy_config_percent_bytes(config, request->percent);
	bool is_lower = bytes < config->budget_bytes && policy_totals(runner->policy)->active;

	if (bytes < MIB || bytes > UNITS_MAX_BYTES) {
		REFUSE(reply, "the budget must be at least 1 MiB");
		return;
	}

	dispatch_observe(runner,
			 (struct observation){ .kind = OBSERVED_SET_BUDGET, .budget_bytes = bytes },
			 NULL);
	SAY(reply, "the budget is now %s%s", SIZE(bytes),
	    is_lower ? ". Jobs that are running keep the old one until they end" :
	    bytes > policy_config_room_bytes(config) ? ", or as much of that as is available" :
						       "");
}

static void control_drain(struct runner *runner, struct control_reply *reply)
{
	const struct policy_totals *totals = policy_totals(runner->policy);
	uint64_t left;

	dispatch_observe(runner, (struct observation){ .kind = OBSERVED_DRAIN }, NULL);
	left = totals->active + totals->queued;
	SAY(reply, "starting no more jobs. The run ends after %" PRIu64 " job%s", left,
	    text_plural(left));
}

struct search {
	const struct runner *runner;
	const struct control_request *request;
	uint64_t by_number, by_name, named_count;
};

static void control_match_job(void *context, const struct inspected_job *job)
{
	struct search *search = context;

	if (job->id == search->request->number)
		search->by_number = job->id;
	if (!strcmp(job_map_name(&search->runner->job_map, job->id), search->request->name)) {
		search->by_name = job->id;
		search->named_count++;
	}
}

static void control_cancel(struct runner *runner, const struct control_request *request,
			   struct control_reply *reply)
{
	struct search search = { .runner = runner, .request = request };
	uint64_t job;

	inspect_jobs(runner->policy, control_match_job, &search);
	job = search.by_number ?: search.by_name;
	if (!job) {
		REFUSE(reply, "there is no job '%s' in 'highwater status'", request->name);
	} else if (!search.by_number && search.named_count > 1) {
		REFUSE(reply,
		       "%" PRIu64 " jobs are named '%s': give a number from 'highwater status'",
		       search.named_count, request->name);
	} else {
		SAY(reply, "cancelled job %" PRIu64 ": %s", job,
		    job_map_name(&runner->job_map, job));
		dispatch_observe(runner,
				 (struct observation){ .kind = OBSERVED_CANCEL, .job = job }, NULL);
	}
}

static void control_carry_out(struct runner *runner, const struct control_request *request,
			      struct control_reply *reply)
{
	if (runner->ending)
		REFUSE(reply, "the run is ending");
	else if (request->kind == CONTROL_JOBS)
		control_jobs(runner, request->number, reply);
	else if (request->kind == CONTROL_BUDGET)
		control_budget(runner, request, reply);
	else if (request->kind == CONTROL_DRAIN && runner->config->manner.drain_refusal)
		REFUSE(reply, "%s", runner->config->manner.drain_refusal);
	else if (request->kind == CONTROL_DRAIN)
		control_drain(runner, reply);
	else
		control_cancel(runner, request, reply);
}

/* A client that has given up waiting has told its user that nothing was changed. */
static int control_on_request(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct control_request request = { 0 };
	struct control_reply reply = { 0 };
	ssize_t size = read(fd, &request, sizeof(request));

	request.name[sizeof(request.name) - 1] = '\0';
	if (size != sizeof(request) || request.version != CONTROL_VERSION ||
	    request.kind > CONTROL_CANCEL)
		REFUSE(&reply, "that run is of another version of highwater");
	else if (!(events & EPOLLHUP))
		control_carry_out(context, &request, &reply);

	send(fd, &reply, sizeof(reply), MSG_NOSIGNAL);
	sd_event_source_set_enabled(source, SD_EVENT_OFF);
	return sd_event_source_set_floating(source, false);
}

static int control_on_client(UNUSED sd_event_source *listener, int listen_fd,
			     UNUSED uint32_t events, void *context)
{
	AUTO_CLOSE int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct runner *runner = context;
	sd_event_source *source = NULL;
	struct ucred client;
	socklen_t size = sizeof(client);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client, &size) ||
	    (client.uid && client.uid != geteuid()) ||
	    sd_event_add_io(runner->loop, &source, fd, EPOLLIN, control_on_request, runner) < 0)
		return 0;

	fd_take(&fd);
	sd_event_source_set_io_fd_own(source, true);
	sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
	return 0;
}

int control_start(struct runner *runner)
{
	sd_event_source *source = NULL;
	int err;

	if (runner->config->control_fd < 0)
		return 0;

	err = rate_limit_add_io(
		runner->loop, &source, runner->config->control_fd, EPOLLIN,
		&(struct rate_limit){ SECOND_NS, REQUESTS_PER_SECOND, control_on_client, runner });
	err = err ?: sd_event_source_set_floating(source, true);
	sd_event_source_unref(source);
	return MIN(err, 0);
}
