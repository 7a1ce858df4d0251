/* The policy's state and internal functions. Nothing outside policy/ includes this. */
#pragma once

#include "engine/policy/policy.h"
#include "engine/policy/pressure.h"
#include "engine/policy/sizing.h"
#include "rules/escalation.h"

/*
 * Smaller growth is ignored. It can be a shell starting its next command, or the difference between
 * two ways of measuring.
 */
#define GROWTH_NOISE_BYTES (256 * KIB)

/* The room must have lasted for this many polls before the budget follows it up. */
#define SETTLING_POLLS 5

/* What the policy learns follows roughly this many of the latest attempts. */
#define AVERAGED_ATTEMPTS 64

/* docs/architecture.md draws the ways from one state to another. */
enum job_state {
	JOB_QUEUED,
	JOB_RUNNING,
	JOB_PAUSED,
	JOB_STOPPING, /* SIGTERM has been sent */
	JOB_KILLED,   /* SIGKILL has been sent */
	JOB_SURVIVOR, /* a process has outlived SIGKILL */
};

enum job_role {
	ROLE_ORDINARY, /* it waits for a slot, and for room */
	ROLE_EXTRA,    /* running jobs may be waiting for it, so it starts beside the -j others */
	ROLE_ROOT,     /* it starts the other jobs, and does not count as one */
	ROLE_UNIT,     /* a pinned process that the root has started: see units.c */
};

enum job_repeat {
	REPEAT_FREELY,
	REPEAT_AFTER_LOOK, /* unless a look finds the attempt irreversible */
	REPEAT_NEVER,
};

enum job_company {
	COMPANY_ANY,
	COMPANY_NONE_AFTER_STOPS,
	COMPANY_NONE_ON_REQUEST, /* --exclusive */
};

/* Whether the attempt could see the brake. */
enum disturbance {
	DISTURBANCE_NONE,
	DISTURBANCE_SEEN,
	DISTURBANCE_REPORTED,
};

/* Where a job that cannot be run again stands with the others of its kind: see right_of_way.c. */
enum way {
	WAY_NONE,
	WAY_HELD,    /* it has the right of way, so it may grow into the reserve */
	WAY_YIELDED, /* it gives way, and is paused until there is room beside the reserve */
};

enum run_phase {
	PHASE_OPEN,
	PHASE_DRAINING, /* no new job starts */
	PHASE_ENDING,	/* every job is being stopped, and none is requeued */
};

/* Tracks growth over a sliding window that is one poll interval long. */
struct growth {
	uint64_t mark_bytes; /* the usage at the last poll */
	int64_t last_poll_bytes;
};

#define OUTLOOK_AGES 20

/* An attempt as it reached an age: see outlook.c. */
struct age_sample {
	float usage_bytes, way_bytes, byte_polls;
};

/* Sums over the attempts that have outlived an age. */
struct outlook {
	double way_bytes, gone_bytes;
};

/* The part of a job's state that is reset for each attempt. */
struct attempt_state {
	uint64_t usage_bytes;
	struct growth growth;
	uint64_t promised_bytes; /* after a resume, the usage that is kept free for the job */
	uint64_t leftovers_ns;	 /* when to stop what the command has left running, or 0 */
	uint64_t polls;		 /* how many polls have found the job running */
	uint64_t peak_bytes;
	bool exact; /* in this round, usage_bytes was measured exactly or is a lower bound */

	uint64_t level_polls; /* how many of the latest polls, in a row, found no growth */
	uint64_t started_ns;
	uint64_t paused_ns; /* when the present pause began */
	uint64_t waited_ns; /* the total length of earlier pauses */
	uint64_t shmem_bytes, swap_bytes;
	uint64_t nested_cpu_ns; /* of the steps below it, which its own CPU time will include */
	uint64_t fit_bytes;	/* the usage when the total was last within the line */
	struct escalation escalation; /* while it is being stopped */
	double byte_polls;	      /* its usage, summed over its polls */
	struct action stop;	      /* why it is being stopped */
	struct action stop_after_look;
	uint64_t look_deadline_ns; /* 0 unless a stop waits for a look */
	uint64_t way_peak_bytes,
		grew_ns; /* its peak since it got the right of way, and when that rose */
	enum disturbance disturbance;
	enum way way;
	bool shares_way;   /* it has, or last had, the right of way with others: see shared_way.c */
	bool is_follower;  /* as the sensor has last been told */
	bool irreversible; /* a look has found it past the point of no return */
	bool is_rewound;   /* a unit whose look has freed its memory */
	uint64_t handler_bytes; /* after a signal, the usage up to which it is not paused */
	uint64_t paged_bytes;	/* as observed */
	uint64_t stuck_bytes;	/* what the last page-out has left */
	uint64_t paging_deadline_ns, paging_from_bytes,
		paging_least_bytes; /* while it is being paged out */
	bool braked;		    /* and neither paused nor released yet */
	bool unpausable;	    /* as observed */
	bool keeps_old_budget;	    /* it was running when the budget was changed */
	bool victim;		    /* scratch, while victims are chosen */
	struct age_sample ages[OUTLOOK_AGES];
};

/*
 * The members that every step reads come first, here and in `attempt`, to touch fewer cache lines.
 */
struct job {
	struct job *older, *younger;
	enum job_state state;
	enum job_role role;
	enum job_repeat repeat;
	enum job_company company;
	uint64_t workers; /* an LTO link counts its workers, queued ones too */
	uint64_t cap_bytes;
	uint64_t expected_bytes; /* from history */
	uint64_t wanted_bytes;	 /* the need, as guessed from its last stop */
	uint64_t reservation_bytes;
	struct attempt_state attempt;

	uint64_t id;
	uint64_t swap_bytes; /* its swap limit */
	uint64_t reserved_swap_bytes, reserved_hugetlb_bytes;
	uint64_t attempts;
	uint64_t stops, failures, disturbances, dead_reapers;
	uint64_t items;
	uint64_t passed;      /* how many younger jobs have started while this one waited */
	bool cap_is_reserved; /* the job requested its cap, so that much is reserved for it */
	bool limits_page_out;
	bool was_split;
	bool withdrawn; /* it counts as never submitted */
	uint64_t parent_id;
	bool is_unit;
	uint64_t parent_pid;
	bool is_spawner;		/* it has had several children at once */
	uint64_t ancestor_id, children; /* the nearest unit above it, and those below */
	uint64_t submitted_ns;
	bool waits_for_growers; /* stopped to make room for jobs that are still growing */
};

/* Statistics of the attempts so far, from which estimate.c guesses a job's need. */
struct learned {
	double attempts; /* how many attempts the means cover */
	double mean_bytes, peak_bytes;
	double run_polls, lost_polls;
	uint64_t units, unit_peak_bytes; /* the same for pinned units, and their mean peak */
	uint64_t unit_most_bytes;	 /* their highest */
	struct outlook outlooks[OUTLOOK_AGES];
	bool has_sample; /* some attempt has finished or levelled off */
};

struct estimate {
	const struct learned *learned;
	uint64_t typical_bytes;
	uint64_t irreversible_bytes; /* see irreversible_need_bytes() */
	double part_of_peak;	     /* for a job whose peak is known from history */
};

struct budget {
	uint64_t bytes;
	bool is_given;
};

struct policy {
	struct policy_config config;
	struct policy_totals totals;
	struct job *oldest, *youngest; /* queued and active jobs together */
	void *jobs_by_id;	       /* a tree of tsearch() */
	uint64_t last_id;

	uint64_t now_ns;
	uint64_t polled_ns;
	uint64_t progress_ns; /* when a job last ran */
	uint64_t suspended_ns;
	uint64_t deadline_ns;
	uint64_t undecided; /* observations since the last decision */

	uint64_t room_bytes;	       /* the jobs' usage + available - reserve */
	uint64_t ceiling_bytes;	       /* the most that room_bytes has been */
	uint64_t followers_line_bytes; /* or 0 */
	uint64_t overshoot_bytes;      /* by how much they hold more than their half */
	uint64_t shared_rooms[SETTLING_POLLS], polls; /* room_bytes with the other runs' usage */
	struct share share;
	uint64_t waiting_since_ns; /* for the other runs, or 0 */
	uint64_t freeing_until_ns;
	bool leader_waits_for_peers;
	struct action granted;
	struct budget old_budget; /* see control_set_budget() */
	uint64_t next_start_ns;	  /* for --delay */

	struct learned learned;
	bool started_this_poll;

	uint64_t chunk_items, chunk_successes, splits;
	uint64_t waiting_steps, unrepeatable_peak_bytes;
	uint64_t irreversible_peak_bytes;
	bool lends_everything; /* see dependents_lent_bytes() */
	uint64_t swap_free_bytes, page_out_bytes_per_s;
	uint64_t leader_id;			  /* or 0 */
	uint64_t resting_id;			  /* as the last poll has found, or 0 */
	uint64_t idle_since_ns, blocked_since_ns; /* 0 unless every poll since has found that */
	uint64_t spinning_since_ns;		  /* the same, for idle or spinning */
	uint64_t reprieve_bytes;      /* the line, while it is raised before a job is ended. Or 0 */
	uint64_t leftovers_worked_ns; /* since the root has exited */
	bool was_signalled;	      /* a signal to end has been passed on to the root */
	bool has_told_of_stall;
	uint64_t spawners_held_ns;
	bool is_crowded;
	uint64_t halt_matches;
	uint64_t pressure;
	struct pressure_gate gate;

	enum reason hold;
	uint64_t past_holds;  /* one bit for each reason that has held since the last start */
	bool round_over;      /* this step ends a round of measurements */
	bool measure_pending; /* ACTION_MEASURE has been sent and not yet answered */
	bool was_over;	      /* the total was past the line at the last step */
	bool suspended;
	enum run_phase phase;

	struct action *actions; /* of this step */
	size_t action_count, action_room;
	bool lost_action; /* for lack of memory */

	struct sizing sizing; /* no decision depends on it */
};

#define for_each_job(it, policy) for (struct job *it = (policy)->oldest; it; it = it->younger)
#define for_each_job_youngest_first(it, policy) \
	for (struct job *it = (policy)->youngest; it; it = it->older)
#define for_each_active_job(it, policy)                              \
	for (struct job *it = job_next_active((policy)->oldest); it; \
	     it = job_next_active(it->younger))

static inline struct job *job_next_active(struct job *job)
{
	while (job && job->state == JOB_QUEUED)
		job = job->younger;
	return job;
}

/* The job has an attempt that is not being stopped. */
static inline bool job_is_live(const struct job *job)
{
	return job->state == JOB_RUNNING || job->state == JOB_PAUSED;
}

/* The job has had SIGTERM or SIGKILL, and is expected to end soon. */
static inline bool job_is_stopping(const struct job *job)
{
	return job->state == JOB_STOPPING || job->state == JOB_KILLED;
}

/*
 * The root, a pinned unit, or a link with workers. It takes no slot, and has no need to estimate.
 */
static inline bool job_is_unscheduled(const struct job *job)
{
	return job->role == ROLE_ROOT || job->role == ROLE_UNIT || job->workers;
}

/* No other job is known to be working for it. */
static inline bool job_is_leaf(const struct job *job)
{
	return job->role != ROLE_ROOT && !job->workers && !job->children;
}

/* The job takes one of the -j slots. */
static inline bool job_is_ordinary(const struct job *job)
{
	return job->role == ROLE_ORDINARY && !job->workers;
}

static inline bool job_runs_alone(const struct job *job)
{
	return job->company != COMPANY_ANY;
}

static inline bool job_can_repeat(const struct job *job)
{
	return job->repeat != REPEAT_NEVER && !job->attempt.irreversible;
}

static inline bool job_has_way(const struct job *job)
{
	return job->attempt.way == WAY_HELD;
}

static inline bool job_gives_way(const struct job *job)
{
	return job->attempt.way == WAY_YIELDED;
}

static inline bool job_awaits_look(const struct job *job)
{
	return job->attempt.look_deadline_ns;
}

static inline bool job_handles_signal(const struct job *job)
{
	return job->attempt.usage_bytes < job->attempt.handler_bytes;
}

static inline bool job_is_paging(const struct job *job)
{
	return job->attempt.paging_deadline_ns;
}

static inline bool job_is_paged_out(const struct job *job)
{
	return job->state == JOB_PAUSED && job->attempt.paged_bytes >= MIB;
}

/* policy.c */
void policy_emit(struct policy *policy, struct action action);

/* job.c: the list of jobs */
int job_submit(struct policy *policy, const struct observation *submit);
struct job *job_insert_after(struct policy *policy, struct job *model, uint64_t id);
void job_move_ahead(struct policy *policy, struct job *job);
void job_activate(struct policy *policy, struct job *job);
void job_deactivate(struct policy *policy, struct job *job);
struct job *job_find_active(const struct policy *policy, uint64_t id);
struct job *job_find(const struct policy *policy, uint64_t id);
struct job *job_oldest_live(const struct policy *policy);
struct job *job_oldest_queued(const struct policy *policy);
void job_remove(struct policy *policy, struct job *job);
uint64_t job_running_ns(const struct policy *policy, const struct job *job);
uint64_t job_paused_ns(const struct policy *policy, const struct job *job);

/* projection.c */
void projection_note_poll(struct policy *policy);
uint64_t projection_job_bytes(const struct policy *policy, const struct job *job);
uint64_t projection_total_bytes(const struct policy *policy);

/* budget.c */
void budget_update_room(struct policy *policy, uint64_t available_bytes);
void budget_follow_room(struct policy *policy);
struct budget budget_in_force(const struct policy *policy);
uint64_t budget_used_bytes(const struct policy *policy);
uint64_t budget_shared_bytes(const struct policy *policy);
uint64_t budget_admission_bytes(const struct policy *policy);
uint64_t budget_alone_bytes(const struct policy *policy);
bool budget_is_shared(const struct policy *policy);
uint64_t budget_usual_line_bytes(const struct policy *policy);
uint64_t budget_line_bytes(const struct policy *policy);
uint64_t budget_brake_bytes(const struct policy *policy);
uint64_t budget_min_gain_bytes(const struct policy *policy);
bool budget_is_taken_by_others(const struct policy *policy, uint64_t wanted_bytes);
bool budget_is_urgent(const struct policy *policy);
void budget_grant(struct policy *policy);

/* stop.c: from the decision to stop an attempt until it has ended */
bool stop_require_exact_usage(struct policy *policy, const struct job *job);
void stop_begin(struct policy *policy, struct job *job, struct action why);
struct action stop_at_limit(const struct policy *policy, const struct job *job, enum reason reason,
			    uint64_t limit_bytes);
void stop_kill(struct policy *policy, struct job *job, enum reason reason);
void stop_note_killed(struct policy *policy, struct job *job, const struct observation *killed);
void stop_everything(struct policy *policy);
void stop_advance(struct policy *policy);
bool stop_is_pending(const struct policy *policy);

/* irreversible.c */
void irreversible_stop_after_look(struct policy *policy, struct job *job, struct action why);
void irreversible_check_look(struct policy *policy, struct job *job);
void irreversible_note_look(struct policy *policy, struct job *job, const struct observation *look);
void irreversible_note_end(struct policy *policy, struct job *job, const struct observation *ended);
uint64_t irreversible_need_bytes(const struct policy *policy);

/* paging.c */
bool paging_is_better(const struct policy *policy, const struct job *job);
uint64_t paging_job_cost_ns(const struct policy *policy, const struct job *job);
void paging_begin(struct policy *policy, struct job *job, struct action why);
void paging_note_end(struct policy *policy, struct job *job, const struct observation *done);
void paging_check_deadline(struct policy *policy, struct job *job);
uint64_t paging_return_bytes(const struct policy *policy, const struct job *job);
bool paging_must_wait(const struct policy *policy, const struct job *job);
bool paging_make_room(struct policy *policy);

/* sizing.c */
void sizing_note_poll(struct policy *policy);
void sizing_note_end(struct policy *policy, const struct job *job, enum reason reason);

/* right_of_way.c */
/* Half the line, and some more for processes that have started but have not been paused yet. */
#define WAY_RESERVE_SIXTEENTHS 9

uint64_t way_reserve_bytes(const struct policy *policy);
uint64_t way_leader_bytes(const struct policy *policy, const struct job *job);
uint64_t way_ahead_bytes(const struct policy *policy);
void way_give(struct policy *policy, struct job *job);
void way_stop_yielding(struct job *job);
void way_review(struct policy *policy);

/* shared_way.c */
uint64_t shared_way_need_bytes(const struct policy *policy);
bool shared_way_lend(struct policy *policy, struct job *waiter);
struct job *shared_way_find_other(const struct policy *policy, const struct job *job);
bool shared_way_is_borrower(const struct policy *policy, const struct job *job);
bool shared_way_is_outgrown(const struct policy *policy, const struct job *job);

/* standoff.c */
void standoff_note_poll(struct policy *policy, const struct observation *poll);
void standoff_note_progress(struct policy *policy);
bool standoff_is_standstill(const struct policy *policy);
void standoff_review_reprieve(struct policy *policy);
void standoff_check(struct policy *policy);

/* units.c */
void units_begin(struct policy *policy, struct job *job);
void units_note_signal(struct policy *policy, uint64_t id);
void units_note_poll(struct policy *policy, const struct observation *poll);
bool units_root_has_exited(const struct policy *policy);
uint64_t units_extra_grace_ns(const struct policy *policy);
void units_pin(struct policy *policy, struct job *job);
void units_note_peak(struct policy *policy, const struct job *job, uint64_t peak_bytes);

/* crowd.c */
uint64_t crowd_unit_bytes(const struct policy *policy);
void crowd_review(struct policy *policy);

/* outcome.c */
void outcome_finish(struct policy *policy, struct job *job, struct action end);
void outcome_decide(struct policy *policy, struct job *job, const struct observation *ended);

/* disturbance.c */
void disturbance_note(struct job *job, const struct observation *seen);
void disturbance_check(struct policy *policy);
void disturbance_report_all(struct policy *policy);
enum reason disturbance_review_end(struct policy *policy, struct job *job,
				   const struct observation *ended, enum reason reason);
enum after_stop disturbance_count(struct policy *policy, struct job *job, enum reason reason);

/* After this many disturbed attempts a job runs alone and unbraked, so that every batch ends. */
static inline bool job_is_unbraked(const struct job *job)
{
	return job->disturbances >= 2;
}

/* victim.c */
bool victim_is_eligible(const struct policy *policy, const struct job *job);
void victim_evict(struct policy *policy, struct job *job, struct action why);
void victim_make_room(struct policy *policy, const struct job *needy, uint64_t need_bytes,
		      struct action why);

/* ladder.c */
enum reason ladder_limit_passed(const struct policy *policy, const struct job *job,
				uint64_t usage_bytes, uint64_t *limit_bytes);
void ladder_run_checks(struct policy *policy);

/* pause.c */
void pause_begin(struct policy *policy, struct job *job, struct action why);
void pause_undo_impossible(struct policy *policy);
void pause_review(struct policy *policy);
void pause_suspend(struct policy *policy);
void pause_continue(struct policy *policy);

/* estimate.c */
void estimate_note_poll(struct policy *policy);
void estimate_note_end(struct policy *policy, const struct job *job);
void estimate_note_stop(struct policy *policy, struct job *job);
bool estimate_has_levelled_off(const struct job *job);
struct estimate estimate_make(const struct policy *policy);
uint64_t estimate_need_bytes(const struct estimate *estimate, const struct job *job);

/* outlook.c */
void outlook_note_poll(struct job *job);
void outlook_note_end(struct policy *policy, const struct job *job);
uint64_t outlook_need_bytes(const struct learned *learned, const struct job *job,
			    uint64_t typical_bytes);

/* split.c */
bool split_is_needed(const struct policy *policy, const struct job *job, enum reason reason);
void split_after_stop(struct policy *policy, struct job *job, enum reason reason);
void split_to_size(struct policy *policy, struct job *job);
void split_note_success(struct policy *policy, const struct job *job);

/* control.c */
void control_set_slots(struct policy *policy, uint64_t slots);
void control_set_budget(struct policy *policy, uint64_t budget_bytes);
void control_advance(struct policy *policy);
void control_drain(struct policy *policy);
void control_cancel(struct policy *policy, uint64_t id, enum reason reason);

/* dependents.c */
struct job *dependents_find_predecessor(struct policy *policy, struct job *job, uint64_t parent_id);
uint64_t dependents_count_ordinary(const struct policy *policy);
struct job *dependents_find_sole(const struct policy *policy);
uint64_t dependents_count_competitors(const struct policy *policy);
uint64_t dependents_lent_bytes(const struct policy *policy);
bool dependents_may_make_room(const struct policy *policy, const struct job *needy);
bool dependents_can_lend_more(const struct policy *policy);
void dependents_review_loan(struct policy *policy);
struct action dependents_admit_unrepeatable(const struct policy *policy, const struct job *job);
uint64_t dependents_note_end(struct policy *policy, const struct job *job, uint64_t cpu_ns);

/* halt.c */
void halt_drain(struct policy *policy);
void halt_check(struct policy *policy, const struct action *finish);

/* peers.c */
void peers_note_poll(struct policy *policy, const struct observation *poll);
void peers_note_decision(struct policy *policy);
uint64_t peers_total_bytes(const struct policy *policy);
bool peers_allow(const struct policy *policy, uint64_t total_bytes);
bool peers_allow_first(const struct policy *policy, uint64_t total_bytes);
bool peers_are_large(const struct policy *policy);
bool peers_may_explain(const struct policy *policy, const struct job *job);
bool peers_will_settle(const struct policy *policy);
bool peers_will_yield(const struct policy *policy, const struct job *needy);
void peers_check_yield(struct policy *policy);

/* admission.c */
uint64_t admission_committed_bytes(const struct policy *policy, const struct estimate *estimate);
void admission_note_pressure(struct policy *policy, const struct observation *poll);
struct action admission_check_newcomer(const struct policy *policy, const struct job *job);
void admission_start(struct policy *policy, struct job *job);
void admission_run(struct policy *policy, bool polled);
