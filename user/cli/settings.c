#include "cli/settings.h"

#include <stddef.h>

#include "cli/daemon/earlyoom.h"
#include "cli/parallel_values.h"
#include "cli/values.h"
#include "daemon/state/store.h"
#include "engine/policy_config.h"

#define AT(member) offsetof(struct settings, member)
#define ITEMS (SCOPE_RUN | SCOPE_PARALLEL)
#define LIVE (ITEMS | SCOPE_EXEC | SCOPE_BUILD)
#define BATCH (ITEMS | SCOPE_BUILD | SCOPE_REPLAY | SCOPE_SIMULATE)
#define ALL (BATCH | SCOPE_EXEC)
#define ASKS (LIVE | SCOPE_ADMIT)

#define INI SECTION_GENERAL

#define SAFE_TO_REPEAT_HELP \
	"Stop and repeat a job even after it has changed its input, appended to a file or used a pipe"

/* clang-format off */
#define KEY(section, name, parse, member, initial) \
	{ name, 0, NULL, parse, AT(member), 0, section, initial, NULL }
#define DAEMON(name, argument, parse, member, initial, help) \
	{ name, 0, argument, parse, AT(daemon.member), SCOPE_DAEMON, "daemon", initial, help }
#define DAEMON_FLAG(name, letter, argument, parse, member, help) \
	{ name, letter, argument, parse, AT(daemon.member), SCOPE_DAEMON, NULL, NULL, help }
#define IGNORED_FLAG(name, letter, argument) \
	DAEMON_FLAG(name, letter, argument, earlyoom_ignore_flag, ignored_flag, NULL)
#define GNU(name, letter, argument, parse, member, help) \
	{ name, letter, argument, parse, AT(batch.member), ITEMS, NULL, NULL, help }
#define PARALLEL(name, letter, argument, parse, member, help) \
	{ name, letter, argument, parse, AT(member), SCOPE_PARALLEL, NULL, NULL, help }
#define ALIAS(name, letter, argument, parse, member) \
	{ name, letter, argument, parse, AT(member), ITEMS, NULL, NULL, NULL }
#define IGNORED(name, argument) PARALLEL(name, 0, argument, value_text, batch.ignored, NULL)
#define LACKS(name, letter, why) \
	{ name, letter, NULL, value_refuse_##why, AT(batch.ignored), ITEMS, NULL, NULL, NULL }
#define SECTION(section, member, reserve) \
	KEY(section, "reserve_amount", value_size, member.reserve_amount, reserve), \
	KEY(section, "reserve_percent", value_percent, member.reserve_percent, NULL), \
	KEY(section, "default", value_size, member.fallback, NULL), \
	KEY(section, "enforce_default", value_boolean, member.enforce_default, "true"), \
	KEY(section, "exclhost_ignore_default", value_boolean, member.exclhost_ignore_default, "false")

const struct setting settings_table[] = {
	{ .scopes = BATCH, .help = "Jobs:" },
	{ "jobs", 'j', "N", value_jobs, AT(jobs), BATCH, INI, "100%",
	  "Run at most N jobs at a time, or N% of the usable CPUs; 0 stands for 256" },
	{ "arg-file", 'a', "FILE", value_paths, AT(arg_file), ITEMS, NULL, NULL,
	  "Read items from FILE, one to a line" },
	{ "command", 'c', "TEXT", value_text, AT(shell_text), SCOPE_RUN, NULL, NULL,
	  "Run TEXT through sh, with items quoted" },
	{ "manifest", 0, "FILE", value_path, AT(manifest), SCOPE_RUN, NULL, NULL,
	  "Read jobs from FILE, one JSON object to a line, each with its own command and limits" },
	{ "resume", 0, NULL, value_text, AT(resume), SCOPE_RUN, NULL, NULL,
	  "Run only the items that have not succeeded with this command" },
	{ "resume-missing", 0, NULL, value_text, AT(batch.resume_missing), SCOPE_RUN, NULL, NULL,
	  "As --resume, and also run the jobs whose --output or --results have been deleted" },
	{ "safe-to-repeat", 0, NULL, value_text, AT(safe_to_repeat), ITEMS, NULL, NULL,
	  SAFE_TO_REPEAT_HELP },
	{ "shell", 0, "PROGRAM", value_path, AT(batch.shell), ITEMS, NULL, NULL,
	  "The shell for shell text (default: /bin/sh for run, and the calling shell for parallel)" },
	{ "shard", 0, "K/N", value_shard, AT(shard), SCOPE_RUN, NULL, NULL,
	  "Run only the items of shard K of N, counted from 1, with its own state folder" },

	{ .scopes = ITEMS, .help = "As in GNU parallel:" },
	{ "max-args", 'n', "N", value_count, AT(max_args), ITEMS, NULL, "1",
	  "Give each job up to N items; with 0, run the command once for each item, without it. run splits a chunk that needs too much memory" },
	{ "null", '0', NULL, value_text, AT(null), ITEMS, NULL, NULL,
	  "Items end with a NUL, and keep every other byte" },
	{ "colsep", 'C', "REGEX", value_text, AT(colsep), ITEMS, NULL, NULL,
	  "Split each item into the columns {1}, {2} and so on, at a Perl pattern" },
	GNU("csv", 0, NULL, value_text, csv,
	    "Items are the rows of a CSV file. --colsep gives another separator than the comma"),
	{ "keep-order", 'k', NULL, value_text, AT(keep_order), ITEMS, NULL, NULL,
	  "Print the output in the order of the input" },
	{ "tag", 0, NULL, value_text, AT(tag), ITEMS, NULL, NULL,
	  "Put the item and a tab before each line of output" },
	{ "line-buffer", 0, NULL, value_text, AT(line_buffer), ITEMS, NULL, NULL,
	  "Print whole lines as they come. A requeued job repeats its lines" },
	{ "lb", 0, NULL, value_text, AT(line_buffer), ITEMS, NULL, NULL,
	  "The same as --line-buffer" },
	{ "retries", 0, "N", value_retries, AT(retries), ITEMS, NULL, NULL,
	  "Try a job that fails up to N times in all; with 0, until it succeeds" },
	{ "timeout", 0, "TIME", value_duration, AT(timeout), ITEMS, NULL, NULL,
	  "Stop a job that has run this long, not counting pauses" },
	{ "halt", 0, "WHEN,WHY", value_halt, AT(halt), ITEMS, NULL, NULL,
	  "End the run early, as in now,fail=1. WHEN is now or soon. WHY is fail, success or done, with =N or =N%" },
	{ "joblog", 0, "FILE", value_path, AT(joblog), ITEMS | SCOPE_BUILD, NULL, NULL,
	  "Log each job to FILE. run and build add its peak memory and stops" },
	{ "dry-run", 0, NULL, value_text, AT(dry_run), ITEMS, NULL, NULL,
	  "Print the commands, and run nothing" },
	{ "dryrun", 0, NULL, value_text, AT(dry_run), ITEMS, NULL, NULL,
	  "The same as --dry-run" },
	{ NULL, 'P', "N", value_jobs, AT(jobs), ITEMS, NULL, NULL,
	  "The same as --jobs" },
	GNU("max-replace-args", 'N', "N", value_count, max_replace_args,
	    "As -n, and repeat the word around a placeholder for each item. With --pipe, give each job N records"),
	GNU(NULL, 'L', "N", value_positive, max_lines,
	    "As -N, and a line that ends with a blank goes on in the next. With --pipe, a record has N lines"),
	GNU("xargs", 0, NULL, value_text, xargs,
	    "Give each job as many items as fit on a command line"),
	GNU(NULL, 'm', NULL, value_text, many,
	    "As --xargs, and divide the last items among the slots"),
	GNU(NULL, 'X', NULL, value_text, many_in_context,
	    "As -m, and repeat the word around a placeholder for each item"),
	PARALLEL("max-chars", 's', "N", value_positive, batch.max_chars,
		 "Keep each command line shorter than N bytes"),
	GNU("quote", 'q', NULL, value_text, quote,
	    "Take each word of the command as it is, and never as shell text"),
	GNU(NULL, 'I', "TEXT", value_placeholder, spellings[SPELLING_ITEM],
	    "Use TEXT in place of {}"),
	GNU("plus", 0, NULL, value_text, plus,
	    "Add the placeholders {+/} {+.} {+..} {+...} {..} {...} {/..} {/...}"),
	GNU("delimiter", 'd', "TEXT", value_delimiter, delimiter,
	    "Items end with TEXT, which may use \\n, \\r, \\t and octal codes"),
	GNU("no-run-if-empty", 'r', NULL, value_text, no_run_if_empty,
	    "Skip blank items"),
	GNU("trim", 0, "n|l|r|lr|rl", value_choice, trim,
	    "Remove the blanks on the left or right of each column (default: lr with --colsep)"),
	GNU("link", 0, NULL, value_text, link,
	    "Take one item from each source in step, and repeat the shorter sources"),
	GNU("header", 0, ":", value_header, header,
	    "The first item of each source names its columns, for {name}. With --pipe, the first line starts every block"),
	PARALLEL("skip-first-line", 0, NULL, value_text, batch.skip_first_line,
		 "Leave out the first item"),
	PARALLEL(NULL, 'E', "TEXT", value_text, batch.eof,
		 "Each source ends before an item that is TEXT"),
	PARALLEL("shuf", 0, NULL, value_text, batch.shuf,
		 "Put each source in a random order"),
	GNU("pipe", 0, NULL, value_text, pipe,
	    "Cut stdin into blocks, and give each job one on its stdin"),
	{ "block", 0, "SIZE", value_limit, AT(batch.block), SCOPE_RUN, NULL, NULL,
	  "The size of a block for --pipe (default: 1M)" },
	PARALLEL("block", 0, "SIZE", value_parallel_size, batch.block,
		 "The size of a block for --pipe (default: 1M). k is 1000 and K is 1024"),
	GNU("recend", 0, "TEXT", value_escaped, recend,
	    "With --pipe, a record ends with TEXT (default: a newline, without --recstart)"),
	GNU("recstart", 0, "TEXT", value_escaped, recstart,
	    "With --pipe, a record starts with TEXT"),
	GNU("tagstring", 0, "TEMPLATE", value_escaped, tagstring,
	    "As --tag, with this in place of the item"),
	GNU("results", 0, "DIR", value_path, results,
	    "Keep each job's stdout and stderr in files under DIR, and do not print them"),
	GNU(NULL, 'v', NULL, value_text, echo,
	    "Print each command on stdout, before its output"),
	GNU(NULL, 't', NULL, value_text, trace,
	    "Print each command on stderr as it starts"),
	GNU("progress", 0, NULL, value_text, progress,
	    "Show the progress every second, even without a terminal"),
	GNU("eta", 0, NULL, value_text, eta,
	    "As --progress, and read all the items first, so that the time left is known"),
	GNU("bar", 0, NULL, value_text, bar,
	    "As --eta, with a bar"),
	PARALLEL("resume", 0, NULL, value_text, resume,
		 "Skip the jobs whose numbers are in --joblog, or that have files in --results"),
	PARALLEL("resume-failed", 0, NULL, value_text, batch.resume_failed,
		 "Skip only the jobs that --joblog shows as successful"),
	{ "resume-failed", 0, NULL, value_text, AT(batch.resume_failed), SCOPE_RUN, NULL, NULL,
	  "The same as --resume" },
	GNU("delay", 0, "TIME", value_duration, delay,
	    "Start jobs at least this far apart"),
	GNU("workdir", 0, "DIR", value_path, workdir,
	    "Run each job in DIR, which may have placeholders, and is created"),
	GNU("nice", 0, "N", value_niceness, nice,
	    "Run jobs with this niceness"),
	{ "memfree", 0, "SIZE", value_size, AT(batch.memfree), SCOPE_RUN, NULL, NULL,
	  "Start no job beside others unless this much memory is available" },
	{ "memsuspend", 0, "SIZE", value_size, AT(batch.memsuspend), SCOPE_RUN, NULL, NULL,
	  "As --memfree with twice SIZE. Jobs are paused at the budget in any case" },
	PARALLEL("memfree", 0, "SIZE", value_parallel_size, batch.memfree,
		 "Start no job beside others unless this much memory is available"),
	PARALLEL("memsuspend", 0, "SIZE", value_parallel_size, batch.memsuspend,
		 "As --memfree with twice SIZE. Jobs are paused at the budget in any case"),
	PARALLEL("tmpdir", 0, "DIR", value_path, batch.tmpdir,
		 "The jobs' $TMPDIR, where output is spooled too (default: $TMPDIR, or /tmp)"),
	PARALLEL("state", 0, "DIR", value_path, state,
		 "Keep a journal in DIR, for 'highwater failures' and 'highwater report'"),
	PARALLEL("plain", 0, NULL, value_text, batch.plain,
		 "Ignore $PARALLEL and GNU parallel's config files"),
	GNU("will-cite", 0, NULL, value_text, ignored,
	    "Has no effect"),
	PARALLEL("version", 'V', NULL, value_text, batch.version,
		 "Print the version"),

	/* GNU parallel's other spellings, and its flags that change nothing on one host. */
	ALIAS("max-procs", 0, "N", value_jobs, jobs),
	ALIAS("keeporder", 0, NULL, value_text, keep_order),
	ALIAS("col-sep", 0, "REGEX", value_text, colsep),
	ALIAS("linebuffer", 0, NULL, value_text, line_buffer),
	ALIAS("ungroup", 'u', NULL, value_text, batch.ungroup),
	ALIAS("xapply", 0, NULL, value_text, batch.link),
	ALIAS("spreadstdin", 0, NULL, value_text, batch.pipe),
	ALIAS("tag-string", 0, "TEMPLATE", value_escaped, batch.tagstring),
	ALIAS("wd", 0, "DIR", value_path, batch.workdir),
	ALIAS("work-dir", 0, "DIR", value_path, batch.workdir),
	ALIAS("arg-sep", 0, "TEXT", value_placeholder, batch.arg_sep),
	ALIAS("arg-file-sep", 0, "TEXT", value_placeholder, batch.arg_file_sep),
	PARALLEL("jl", 0, "FILE", value_path, joblog, NULL),
	PARALLEL("res", 0, "DIR", value_path, batch.results, NULL),
	PARALLEL("halt-on-error", 0, "WHEN,WHY", value_halt, halt, NULL),
	PARALLEL("block-size", 0, "SIZE", value_parallel_size, batch.block, NULL),
	PARALLEL("blocksize", 0, "SIZE", value_parallel_size, batch.block, NULL),
	PARALLEL("verbose", 0, NULL, value_text, batch.trace, NULL),
#define SPELLING(name, short_name, which) \
	PARALLEL(name, 0, "TEXT", value_placeholder, batch.spellings[which], NULL), \
	PARALLEL(short_name, 0, "TEXT", value_placeholder, batch.spellings[which], NULL)
	SPELLING("extensionreplace", "er", SPELLING_NO_EXTENSION),
	SPELLING("basenamereplace", "bnr", SPELLING_BASE),
	SPELLING("dirnamereplace", "dnr", SPELLING_FOLDER),
	SPELLING("basenameextensionreplace", "bner", SPELLING_BASE_NO_EXTENSION),
	SPELLING("seqreplace", "seq-replace", SPELLING_JOB),
	SPELLING("slotreplace", "slot-replace", SPELLING_SLOT),
	IGNORED("gnu", NULL), IGNORED("no-notice", NULL), IGNORED("willcite", NULL), IGNORED("env", "NAME"),
#define SWITCH(name) PARALLEL(#name, 0, NULL, value_text, batch.name, NULL)
	SWITCH(silent), SWITCH(group), SWITCH(noswap), SWITCH(compress),

	/* Any other flag of GNU parallel is refused as unknown. These get a reason, or are a prefix of ours. */
	LACKS("sshlogin", 'S', remote), LACKS("sshloginfile", 0, remote), LACKS("slf", 0, remote),
	LACKS("onall", 0, remote), LACKS("nonall", 0, remote), LACKS("transfer", 0, remote),
	LACKS("transferfile", 0, remote), LACKS("return", 0, remote), LACKS("trc", 0, remote),
	LACKS("basefile", 0, remote), LACKS("cleanup", 0, remote), LACKS("ssh", 0, remote),
	LACKS("sql", 0, sql), LACKS("sqlmaster", 0, sql), LACKS("sqlworker", 0, sql), LACKS("sqlandworker", 0, sql),
	LACKS("rpl", 0, perl), LACKS("parens", 0, perl), LACKS("filter", 0, perl),
	LACKS("pipepart", 0, other), LACKS("files", 0, other), LACKS("load", 0, other),
	LACKS("round-robin", 0, other), LACKS("retry-failed", 0, other), LACKS("replace", 'i', other),
	LACKS("semaphore", 0, other), LACKS("exit", 'x', other), LACKS("regexp", 0, other),
	PARALLEL("_parset", 0, NULL, value_refuse_parset, batch.ignored, NULL),

	{ .scopes = SCOPE_BUILD | SCOPE_SUBMIT, .help = "Steps:" },
	{ "step", 0, "PATTERN", value_paths, AT(step), SCOPE_BUILD, NULL, NULL,
	  "Programs whose name matches PATTERN are steps too. They must be safe to repeat" },
	{ "to", 0, "PID", value_positive, AT(to), SCOPE_SUBMIT, NULL, NULL,
	  "Join the 'highwater build' with this pid, in place of the enclosing one" },
	{ "mem", 0, "SIZE", value_limit, AT(mem), SCOPE_SUBMIT, NULL, NULL,
	  "The step's own cap, which is reserved for it in full" },
	{ "safe-to-repeat", 0, NULL, value_text, AT(safe_to_repeat), SCOPE_SUBMIT, NULL, NULL,
	  SAFE_TO_REPEAT_HELP },
	{ "once", 0, NULL, value_text, AT(once), SCOPE_SUBMIT, NULL, NULL,
	  "The command is not safe to repeat: pause it if need be, but never run it again" },

	{ .scopes = ALL, .help = "Memory:" },
	{ "budget", 0, "SIZE|PCT%", value_budget, AT(budget), ALL | SCOPE_ADMIT | SCOPE_DOCTOR, INI, TEXT_OF(POLICY_DEFAULT_BUDGET_PERCENT) "%",
	  "The memory that all jobs together may use. A percentage is of the available memory less the reserve" },
	{ "reserve", 0, "SIZE", value_size, AT(reserve), ALL | SCOPE_ADMIT | SCOPE_DOCTOR, INI, NULL,
	  "The memory that is always left for the system (default: 10% of memory, at most 1G)" },
	{ "margin", 0, "SIZE", value_limit, AT(margin), ALL, INI, NULL,
	  "Kill a process that grows this much after its brake (default: 5% of --mem or the budget, at least 32M)" },
	{ "mem", 0, "SIZE", value_limit, AT(mem), ASKS | SCOPE_SIMULATE, NULL, NULL,
	  "Each job's own cap, which is reserved for it in full" },
	{ "vmem", 0, "SIZE", value_limit, AT(vmem), ASKS, NULL, NULL,
	  "Each job's memory plus swap" },
	{ "swap", 0, "SIZE", value_size, AT(swap), ASKS, NULL, NULL,
	  "Each job's swap, which is reserved for it too" },
	{ "cgswap", 0, "SIZE", value_size, AT(swap), ASKS, NULL, NULL,
	  "PBS's name for --swap" },
	{ "pvmem", 0, "SIZE", value_limit, AT(pvmem), LIVE, NULL, NULL,
	  "Each process's address space" },
	{ "hugetlb", 0, "SIZE", value_size, AT(hugetlb), LIVE, NULL, NULL,
	  "Each job's preallocated huge pages" },
	{ "exclusive", 0, NULL, value_text, AT(exclusive), LIVE, NULL, NULL,
	  "Run each job alone" },
	{ "grow", 0, "FACTOR", value_factor, AT(grow), BATCH, INI, NULL,
	  "Retry a job that passes its cap with FACTOR times the cap, up to the budget" },

	{ .scopes = ALL, .help = "Policy:" },
	{ "poll", 0, "TIME", value_poll, AT(poll), ALL, INI, "100ms",
	  "How often jobs are measured. Usage is projected two polls ahead" },
	{ "stop-on", 0, "budget|projection", value_choice, AT(stop_on), ALL, INI, NULL,
	  "When the youngest job is stopped (default: budget with BPF or in a build, otherwise projection)" },
	{ "page-out", 0, "auto|off", value_choice, AT(page_out), BATCH, INI, "auto",
	  "Whether a job may be moved to swap, where that costs less than stopping it" },
	{ "grace", 0, "TIME", value_duration, AT(grace), ALL, INI, "2s",
	  "The time from SIGTERM to SIGKILL" },
	{ "max-stops", 0, "N", value_positive, AT(max_stops), ALL, INI, "3",
	  "After N stops, a job runs alone" },
	{ "max-wait", 0, "TIME", value_duration, AT(max_wait), ALL, INI, "5m",
	  "Requeue any job but the oldest that has been paused this long" },
	{ "pressure", 0, "PCT", value_pressure, AT(pressure), ALL | SCOPE_ADMIT, INI, "10",
	  "Start nothing while memory pressure (PSI some avg10) is above this; 0 is off. exec waits only if this is given" },
	{ "pressure-grace", 0, "TIME", value_duration, AT(pressure_grace), ALL | SCOPE_ADMIT, INI, "600s",
	  "After this long with nothing running, start jobs despite pressure, or give up if there is no room" },

	{ .scopes = SCOPE_DAEMON, .help = "When to stop something:" },
	DAEMON("cgroup", "PATH", value_path, cgroup, NULL,
	       "Guard this cgroup, under its limits, and touch no process outside it"),
	DAEMON("reserve", "SIZE", value_limit, reserve, NULL,
	       "Act when no more than this is available, and swap is short too (default: 10% of memory, at most 1G)"),
	DAEMON("swap-reserve", "SIZE", value_size, swap_reserve, NULL,
	       "Swap is short when no more than this is free on disk (default: the reserve, at most half the swap)"),
	DAEMON("thrash-pressure", "PCT", value_pressure, thrash_pressure, "30",
	       "Act on thrashing, whatever the swap: PSI full avg10 above this; 0 is off"),
	DAEMON("thrash-time", "TIME", value_duration, thrash_time, "10s",
	       "How long thrashing must last"),
	DAEMON("thrash-available", "PCT", value_percent, thrash_available, "10",
	       "Thrashing counts only while less than this percentage of the memory is available"),
	DAEMON("poll", "TIME", value_poll, poll, "100ms",
	       "The brake is armed when the reserve is two polls away"),

	{ .scopes = SCOPE_DAEMON, .help = "How to stop it:" },
	DAEMON("requeue", "true|false", value_boolean, requeue, "true",
	       "Have compilers take turns when they exhaust the memory, instead of stopping one"),
	DAEMON("grace", "TIME", value_duration, grace, "2s",
	       "The time from SIGTERM to SIGKILL"),
	DAEMON("margin", "SIZE", value_limit, margin, NULL,
	       "Kill a victim that grows this much after SIGTERM, and brake slow growers this far past the reserve (default: a quarter of the reserve)"),
	DAEMON("on-stop", "COMMAND", value_text, on_stop, NULL,
	       "Run COMMAND through sh after each stop, with the victim and the figures in HIGHWATER_ variables"),
	DAEMON("slurm-requeue", "N", value_count, slurm_requeue, "0",
	       "Requeue a Slurm job that is stopped, unless it has been restarted N times"),

	{ .scopes = SCOPE_DAEMON, .help = "Warnings:" },
	DAEMON("warn-after", "TIME", value_duration, warn_after, "2h",
	       "Warn of a service that has grown steadily for at least this long, and is nearing the reserve; 0 is off"),
	DAEMON("on-warning", "COMMAND", value_text, on_warning, NULL,
	       "Run COMMAND through sh for each warning, with the text and the figures in HIGHWATER_ variables"),

	{ .scopes = SCOPE_DAEMON, .help = "As in earlyoom:" },
	DAEMON_FLAG(NULL, 'm', "PCT[,KILL_PCT]", earlyoom_parse_percents, memory_percents,
		    "The reserve, and the line for SIGKILL (half of it), as percentages of the memory"),
	DAEMON_FLAG(NULL, 's', "PCT[,KILL_PCT]", earlyoom_parse_percents, swap_percents,
		    "When swap is short, and the line for SIGKILL (half of that), as percentages of all swap. 100 ignores swap"),
	DAEMON_FLAG(NULL, 'M', "KIB[,KILL_KIB]", earlyoom_parse_sizes, memory_sizes,
		    "As -m, in KiB. If both are given, the lower applies"),
	DAEMON_FLAG(NULL, 'S', "KIB[,KILL_KIB]", earlyoom_parse_sizes, swap_sizes,
		    "As -s, in KiB. If both are given, the lower applies"),
	DAEMON_FLAG(NULL, 'r', "SECONDS", value_duration, report,
		    "Log the free memory this often (default: 0, for never)"),
	DAEMON_FLAG(NULL, 'p', NULL, value_text, priority,
		    "Has no effect: the niceness is always -20"),
	DAEMON_FLAG(NULL, 'N', "PROGRAM", earlyoom_parse_script, script,
		    "Run PROGRAM after each stop, with EARLYOOM_PID, EARLYOOM_NAME and EARLYOOM_UID"),
	DAEMON_FLAG(NULL, 'P', "PROGRAM", earlyoom_parse_script, script_before,
		    "Like -N, but run PROGRAM as each stop begins"),
	DAEMON_FLAG(NULL, 'n', NULL, value_text, notify,
		    "Announce each stop on the system's D-Bus, for systembus-notify"),
	DAEMON_FLAG(NULL, 'g', NULL, value_text, process_group,
		    "Stop the victim's whole process group"),
	DAEMON("prefer", "REGEX", earlyoom_parse_regex, prefer, NULL,
	       "Stop processes with a matching name first, even idle ones"),
	DAEMON("avoid", "REGEX", earlyoom_parse_regex, avoid, NULL,
	       "Stop processes with a matching name only if nothing else is to blame"),
	DAEMON("ignore", "REGEX", earlyoom_parse_regex, ignore, NULL,
	       "Never stop processes with a matching name"),
	DAEMON_FLAG("ignore-root-user", 0, NULL, value_text, ignore_root,
		    "Never stop root's processes"),
	DAEMON_FLAG("sort-by-rss", 0, NULL, value_text, sort_by_rss,
		    "Leave oom_score_adj out of the ranking. A process with -1000 is still never stopped"),
	DAEMON_FLAG("syslog", 0, NULL, value_text, syslog,
		    "Log to syslog instead of stderr"),
	DAEMON_FLAG("dryrun", 0, NULL, value_text, dry_run,
		    "Log and record what would be stopped, and signal nothing"),
	DAEMON_FLAG("dry-run", 0, NULL, value_text, dry_run, NULL),
	{ "debug", 0, NULL, value_text, AT(verbose), SCOPE_DAEMON, NULL, NULL, NULL },
	IGNORED_FLAG(NULL, 'k', NULL), IGNORED_FLAG(NULL, 'i', NULL),
	IGNORED_FLAG("kernel-oom", 0, NULL), IGNORED_FLAG("kill-wait", 0, "SECONDS"),

	{ .scopes = LIVE | SCOPE_DAEMON, .help = "Files:" },
	{ "state", 0, "DIR", value_path, AT(daemon.state), SCOPE_DAEMON | SCOPE_INCIDENTS, "daemon", STORE_DEFAULT_PATH,
	  "The daemon's folder for its history and incidents" },
	DAEMON("record", "FILE", value_path, record, NULL,
	       "Record a trace for `highwater replay`. The older half of it is kept in FILE.1"),
	DAEMON("record-limit", "SIZE", value_record_limit, record_limit, "64M",
	       "The largest total size of the two trace files"),
	DAEMON("metrics", "FILE", value_path, metrics, NULL,
	       "Keep Prometheus metrics in FILE, for node_exporter's textfile collector"),
	{ "output", 0, "TEMPLATE", value_path, AT(output), SCOPE_RUN, NULL, NULL,
	  "Publish what a job wrote to {out}, or else its stdout, at this path when it succeeds" },
	{ "state", 0, "DIR", value_path, AT(state), (LIVE & ~SCOPE_PARALLEL) | SCOPE_REPORT | SCOPE_FAILURES, INI, ".highwater",
	  "The folder for the journal and spooled output. A build's is under $XDG_STATE_HOME instead, and exec has none" },
	{ "summary", 0, "FILE", value_path, AT(summary), LIVE, NULL, NULL,
	  "Write the run's totals as JSON" },
	{ "record", 0, "FILE", value_path, AT(record), LIVE, NULL, NULL,
	  "Record a trace for replay, with gzip if FILE ends in .gz" },
	{ "metrics", 0, "FILE", value_path, AT(metrics), LIVE, NULL, NULL,
	  "Keep Prometheus metrics in FILE, for node_exporter's textfile collector" },
	{ "html", 0, "FILE", value_path, AT(html), SCOPE_REPORT, NULL, NULL,
	  "Write the report as one page that needs no other file" },
	{ "markdown", 0, NULL, value_text, AT(markdown), SCOPE_REPORT, NULL, NULL,
	  "Print Markdown, for a CI job's summary page" },
	{ "compare", 0, "FILE", value_path, AT(compare), SCOPE_REPORT, NULL, NULL,
	  "Name the jobs whose peak has grown since FILE, which is an earlier report from --json" },
	{ "max-growth", 0, "PCT%", value_growth, AT(max_growth), SCOPE_REPORT, NULL, NULL,
	  "With --compare, exit with 1 if a job has grown by more than this" },
	{ "config", 0, "FILE", value_path, AT(config), ASKS | SCOPE_DOCTOR | SCOPE_DAEMON | SCOPE_INCIDENTS, NULL, NULL,
	  "Read settings from FILE (default: /etc/highwater.conf)" },

	{ .scopes = ALL | SCOPE_DAEMON, .help = "Other:" },
	DAEMON("max-processes", "N", value_processes, max_processes, "32768",
	       "How many processes BPF can follow, at about 500 bytes of kernel memory each"),
	DAEMON_FLAG("release", 0, NULL, value_text, release,
		    "Resume what a daemon that was killed has left suspended, and exit"),
	DAEMON_FLAG("version", 'v', NULL, value_text, version,
		    "Print the version"),
	{ "verbose", 'd', NULL, value_text, AT(verbose), SCOPE_DAEMON, NULL, NULL,
	  "Also log when the brake is armed, and the runners-up of each stop" },
	{ "quiet", 0, NULL, value_text, AT(quiet), SCOPE_DAEMON, NULL, NULL,
	  "Log only stops and errors" },
	{ "sensor", 0, "auto|bpf|poll", value_choice, AT(sensor), LIVE | SCOPE_SIMULATE, INI, "auto",
	  "How memory is watched. auto falls back to poll, and bpf does not" },
	{ "cgroups", 0, "auto|on|off", value_choice, AT(cgroups), LIVE, INI, "auto",
	  "Whether jobs get cgroups. auto does without them if jobs would escape a systemd unit's limits" },
	{ "user", 0, "USER", value_text, AT(user), LIVE, NULL, NULL,
	  "Run the jobs as USER (default: whoever called sudo)" },
	{ "quiet", 0, NULL, value_text, AT(quiet), LIVE, NULL, NULL,
	  "Print errors only" },
	{ "verbose", 0, NULL, value_text, AT(verbose), LIVE & ~SCOPE_PARALLEL, NULL, NULL,
	  "Print every start and end too" },
	{ "check", 0, NULL, value_text, AT(check), SCOPE_REPLAY, NULL, NULL,
	  "Exit with 1 at the first decision that differs from the recorded one" },
	{ "profiles", 0, "FILE", value_path, AT(profiles), SCOPE_SIMULATE, NULL, NULL,
	  "Read the jobs from FILE, one profile to a line" },
	{ "history", 0, NULL, value_text, AT(history), SCOPE_SIMULATE, NULL, NULL,
	  "Simulate jobs that have run before: longest first, with known peaks" },
	{ "runs", 0, "N", value_positive, AT(runs), SCOPE_SIMULATE, NULL, NULL,
	  "Deal the jobs to N runs, which share --budget as their host's room" },
	{ "json", 0, NULL, value_text, AT(json), SCOPE_SIMULATE, NULL, NULL,
	  "Print what --summary would write" },
	{ "json", 0, NULL, value_text, AT(json), SCOPE_REPORT | SCOPE_FAILURES | SCOPE_STATUS | SCOPE_DOCTOR | SCOPE_INCIDENTS, NULL, NULL,
	  "Print JSON" },
	{ "wait", 0, NULL, value_text, AT(wait), SCOPE_ADMIT, NULL, NULL,
	  "Wait until a job may start" },

	SECTION("memory", memory, NULL),
	SECTION("memsw", memsw, "64M"),
	SECTION("hugetlb", huge, NULL),
	KEY("memory", "mem_fences", value_boolean, mem_fences, "false"),
	KEY("memsw", "manage_cgswap", value_boolean, manage_cgswap, "true"),
	KEY(INI, "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
	KEY("memory", "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
	KEY("memsw", "manage_rlimit_as", value_boolean, manage_rlimit_as, "true"),
};
/* clang-format on */

const size_t settings_count = ARRAY_SIZE(settings_table);

struct value *settings_value(struct settings *settings, const struct setting *setting)
{
	return (struct value *)((char *)settings + setting->offset);
}

const char *settings_set(struct settings *settings, const struct setting *setting, const char *text)
{
	struct value *value = settings_value(settings, setting);

	*value = (struct value){ .all = value->all, .text = text, .given = true };
	return setting->parse(setting, text, value);
}

void settings_init(struct settings *settings)
{
	*settings = (struct settings){ 0 };
	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];

		if (setting->initial) {
			settings_set(settings, setting, setting->initial);
			settings_value(settings, setting)->given = false;
		}
	}
}

void settings_free(struct settings *settings)
{
	strings_free(&settings->defaults);
	for (size_t i = 0; i < settings_count; i++) {
		struct value *value = settings_value(settings, &settings_table[i]);

		free(TAKE(value->owned));
		strings_free(&value->all);
	}
	free(TAKE(settings->daemon.cgroup_rules.all));
	strings_free(&settings->daemon.skipped);
}
