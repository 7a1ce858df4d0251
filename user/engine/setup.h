/*
 * What comes before and after the event loop: create the cgroups, open the sensor, drop root,
 * register for `status`, and write the summary. Every function logs its errors.
 */
#pragma once

#include "engine/limit_rules.h"
#include "engine/runner.h"
#include "status/registry.h"

enum cgroups_use {
	CGROUPS_AUTO,
	CGROUPS_ON,
	CGROUPS_OFF,
};

struct setup_options {
	struct policy_options policy;
	struct limit_options limits;
	enum sensor_kind sensor;
	enum cgroups_use cgroups;
	bool needs_cgroups;  /* only a cgroup can enforce one of the settings */
	bool is_on_terminal; /* a shell there takes SIGSTOP for Ctrl-Z, so BPF sends none */
	bool poll_fixed;     /* the user has given --poll */
	bool quiet, verbose;
	struct runner_manner manner;
	uint64_t cpus;
	int error_status; /* the exit status after an error of highwater's own */
	const char *user; /* or NULL */
	const char *summary_path, *record_path, *metrics_path; /* each may be NULL */
};

struct setup {
	struct setup_options options;
	struct memory *memory;
	struct memory_reading host;
	char *pressure_path;
	struct run_cgroups cgroups;
	struct registration registration, control;
	struct limit_rules rules;
	struct runner_config runner;
	struct runner_result result;
	bool has_run;
};

/*
 * Ends account_borrow(), does everything that needs root, and then drops root for good. Call
 * setup_close() even after an error.
 */
int setup_open(struct setup *setup, const struct setup_options *options);

/* Checks that a flag's file can be written, without changing the file. path may be NULL. */
int setup_check_writable(const char *flag, const char *path);

/* Runs the event loop. The caller first sets setup->runner.client. */
int setup_run(struct setup *setup);

/*
 * Writes the last lines and the summary. Takes and returns the exit status, or an error. If a
 * signal ended the run, raises it again, so that a calling shell also ends its script.
 */
int setup_close(struct setup *setup, int status);
