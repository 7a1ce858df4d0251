highwater(1)

# NAME

highwater - run memory-hungry jobs without running out of memory

# SYNOPSIS

*highwater run* [_OPTION_...] -- _COMMAND_... [*:::* _ITEM_...]++
*highwater parallel* [_OPTION_...] [_COMMAND_...] [*:::* _ITEM_...]++
*highwater control* [_PID_] *jobs* _N_|*budget* _SIZE_|*drain*|*cancel* _JOB_++
*highwater* *exec*|*build*|*submit* [_OPTION_...] -- _COMMAND_...++
*highwater* *admit*|*status*|*top*|*failures*|*report*|*doctor* [_OPTION_...]++
*highwater* *replay*|*simulate* [_OPTION_...] _TRACE_++
*highwater* *--help*|*--version*

# DESCRIPTION

highwater runs jobs in parallel within a memory budget. As root, BPF programs
see a job reach the budget or its own cap, and its growing threads are parked
with *ptrace*(2), which the job's parents cannot see. highwater then measures,
and decides which job waits and which is stopped and run again later. A job that
has changed its input, appended to a file or used a pipe is only paused, unless
*--safe-to-repeat* is given. Without root it polls. Under *sudo*(8), jobs run as the
user who called it.

Sizes are powers of 1024, such as _512M_ or _1.5G_. Times take _ms_, _s_, _m_
or _h_.

# RUN

Runs one job for each item. Items follow *:::*, or are the lines of a file or of
stdin. In the command, *{}* is the item, *{.}* the item without its extension,
*{/}* its last part, *{//}* its folder, *{1}* its first column, *{#}* the job's
number and *{out}* the file that will be published. With no placeholder the item
is appended, and with no command each line is a shell command.

Exits with the number of failed and unfinished jobs (101 for more than 100), or
255 for an error of its own. SIGUSR1 lists the running jobs.

; options: highwater run

# PARALLEL

Takes the arguments of GNU *parallel*(1) with their meanings, and so does a link
named _parallel_. The command's words are joined and run by the calling shell.
Remote hosts, SQL, *{= =}* and the flags that are not supported are refused by
name, with status 255. SIGUSR1 lists the running jobs, and SIGHUP starts no more.

; options: highwater parallel

# EXEC

Runs one command, with the caller's stdin, stdout and terminal. Exits with the
command's status, 137 after a stop for memory, or 125 for an error of its own.

; options: highwater exec

# BUILD

Runs a build or a test suite, such as _make -j_ or _pytest -n 8_, within the
budget. Each compiler and linker is a job, called a step, and may run again. Any
other large process is paused until there is room. Exits as *exec* does.

A server that was running before the build, such as Bazel's, Gradle's or
sccache's, is outside the budget. One line names it, and says how to bring it in.

; options: highwater build

# SUBMIT

Runs one command as a step of the enclosing build. Exits with the command's
status, or 125 for an error of its own. If the command does not fit, it dies by
SIGKILL, which a shell reports as 137.

; options: highwater submit

# ADMIT

Exits with 0 if a job may start now, and with 1 and the reason if not.

; options: highwater admit

# STATUS

Shows the running batches and the daemon. Root sees every runner, and other
users their own.

; options: highwater status

# INCIDENTS

Lists what *highwaterd*(8) has stopped, and what the kernel has killed, with the
victim's command line, memory curve and stack, and the runners-up. Root sees every incident, and other users their own.

; options: highwater incidents

# TOP

Shows the status every second. The arrow and page keys scroll, and *q* quits.

; options: highwater top

# CONTROL

Changes a batch while it runs. *jobs* and *budget* stop no running job. *drain*
starts no more jobs. *cancel* ends one job, given by its number or name in
*status*. _PID_ is needed only if several batches are running. Only the batch's
user and root may do this.

; options: highwater control

# FAILURES

Lists the jobs that failed, timed out or were too big, each with its cause and
the end of its stderr. It works during the run and after it.

; options: highwater failures

# REPORT

Shows what happened in a batch or a build, how much memory it needs, and what
made it slow. Exits with 1 only past *--max-growth*.

; options: highwater report

# DOCTOR

Checks what highwater can do on this host. Exits with 1 if the brake does not
work, there is no room for jobs, or the configuration file has a bad line.

; options: highwater doctor

# REPLAY

Prints the decisions for a recorded trace.

; options: highwater replay

# SIMULATE

Predicts a batch under other settings, from a trace or from profiles.

; options: highwater simulate

# ENVIRONMENT

*HIGHWATER_SHARE_BYTES*, *HIGHWATER_ATTEMPT*
	Given to each job: the budget divided by the number of slots, and the
	attempt's number, from 1.

*HIGHWATER_PRESSURE_FILE*
	The PSI file to read memory pressure from.

*HIGHWATER_RUNTIME_DIR*
	Where runners register, in place of _/run/highwater_ and _/tmp/highwater.UID_,
	and where they publish their claims on the room, in place of _/dev/shm_.

*XDG_STATE_HOME*
	Without *--state*, *build* keeps each folder's history in
	_highwater/builds_ below this, or else below _~/.local/state_, or else in
	_/var/tmp_. *report* and *failures* look there and in _.highwater_.

*PARALLEL*, *PARALLEL_SHELL*
	For *parallel*: flags that come before those of the command line, and the
	shell.

*PARALLEL_ENV*
	For *parallel*: shell text, or a file with it, that runs before each command.
	*env_parallel* sets it.

*NO_COLOR*
	Turns colour off in *top*.

# EXAMPLE

```
sudo highwater run --budget 8G --output 'sorted/{/}' \\
	-- sort -o {out} {} ::: logs/*.txt
```

# SEE ALSO

*highwater.conf*(5), *highwaterd*(8), and the manual, which starts at
_share/doc/highwater/README.md_ under the prefix of the installation.
