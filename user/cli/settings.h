/* One table defines each setting's flag, INI key, default and help. */
#pragma once

#include "base/strings.h"
#include "batch/input/placeholder.h"
#include "daemon/policy/cgroup_rules.h"

enum scope {
	SCOPE_PARALLEL = 1 << 24,
	SCOPE_FAILURES = 1 << 25,
	SCOPE_CONTROL = 1 << 26,
	SCOPE_RUN = 1,
	SCOPE_EXEC = 2,
	SCOPE_BUILD = 1 << 20,
	SCOPE_SUBMIT = 1 << 21,
	SCOPE_REPLAY = 4,
	SCOPE_SIMULATE = 8,
	SCOPE_ADMIT = 16,
	SCOPE_REPORT = 32,
	SCOPE_STATUS = 64,
	SCOPE_TOP = 128,
	SCOPE_DOCTOR = 256,
	SCOPE_DAEMON = 512,
	SCOPE_INCIDENTS = 1 << 15,
};

enum page_out_use {
	PAGE_OUT_AUTO,
	PAGE_OUT_OFF,
};

enum stop_on {
	STOP_ON_BUDGET,
	STOP_ON_PROJECTION,
};

/* A setting's value. The setting's parser decides which of number, percent and all it fills. */
struct value {
	uint64_t number;    /* bytes, nanoseconds, a count, or the index of a choice */
	double percent;	    /* for a value that is a percentage */
	const char *text;   /* as the user wrote it */
	struct strings all; /* every value of a repeated flag */
	char *owned;	    /* the allocated text, if it came from the file */
	bool given;	    /* by the user, rather than by default */
};

#define SECTION_GENERAL "highwater"

/* [memory], [memsw] or [hugetlb] */
struct section {
	struct value reserve_amount, reserve_percent;
	struct value fallback; /* the key "default" */
	struct value enforce_default, exclhost_ignore_default;
};

/* The section [daemon]. A key with the same name as a runner's setting is a separate setting. */
struct daemon_settings {
	struct value cgroup, reserve, swap_reserve, margin, poll, grace;
	struct value thrash_pressure, thrash_time, thrash_available;
	struct value on_stop, on_warning, warn_after, requeue, slurm_requeue, max_processes;
	struct value state, record, record_limit, metrics, release, version;
	struct value memory_percents, swap_percents, memory_sizes, swap_sizes;
	struct value report, priority, script, script_before, prefer, avoid, ignore, dry_run;
	struct value notify, process_group, syslog, sort_by_rss, ignore_root, ignored_flag;
	struct cgroup_rules
		cgroup_rules;	/* from the sections [unit PATTERN] and [cgroup PATTERN] */
	struct strings skipped; /* see config_load_leniently() */
};

/* The flags of GNU parallel, beyond those in struct settings. */
struct batch_settings {
	struct value shell, quote, plus, spellings[SPELLINGS];
	struct value delimiter, header, link, trim, no_run_if_empty, arg_sep, arg_file_sep;
	struct value eof, skip_first_line, shuf, csv;
	struct value max_replace_args, max_lines, max_chars, many, many_in_context, xargs;
	struct value pipe, block, recend, recstart;
	struct value results, tagstring, echo, trace, bar, progress, eta;
	struct value resume_failed, resume_missing, delay, workdir, nice, memfree, memsuspend;
	struct value tmpdir, version, plain, silent, group, ungroup, noswap, compress, ignored;
};

struct settings {
	struct strings
		defaults; /* flags from elsewhere than the command line, which values point into */
	struct batch_settings batch;
	struct daemon_settings daemon;
	struct value step, to, once, safe_to_repeat;
	struct value budget, reserve, margin;
	struct value mem, vmem, swap, pvmem, hugetlb, grow, exclusive;
	struct section memory, memsw, huge;
	struct value manage_cgswap, manage_rlimit_as, mem_fences;
	struct value jobs, arg_file, shell_text, manifest, config;
	struct value poll, stop_on, page_out, grace, max_stops, max_wait, pressure_grace;
	struct value max_args, null, keep_order, tag, retries, timeout, halt, joblog, dry_run;
	struct value line_buffer, colsep, resume, shard;
	struct value pressure, profiles, history, runs, json, wait;
	struct value output, state, summary, record, metrics, html, markdown, compare, max_growth;
	struct value sensor, cgroups, user, quiet, verbose, check;
};

struct setting;

/* Returns NULL, or what is wrong with the text. */
typedef const char *setting_parser(const struct setting *setting, const char *text,
				   struct value *value);

struct setting {
	const char *name; /* NULL for a flag that is only a letter */
	char letter;
	const char *argument; /* shown in the help, with the words of a choice. NULL for a switch */
	setting_parser *parse;
	size_t offset;
	unsigned int scopes; /* the subcommands that have it as a flag */
	const char *section; /* where the INI file may set it, or NULL */
	const char *initial;
	const char *help; /* NULL hides the flag. An entry with only help is a heading */
};

extern const struct setting settings_table[];
extern const size_t settings_count;

void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

struct value *settings_value(struct settings *settings, const struct setting *setting);

/* Stores the pointer text without copying it. Returns NULL, or what is wrong with the text. */
const char *settings_set(struct settings *settings, const struct setting *setting,
			 const char *text);
