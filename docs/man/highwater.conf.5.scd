highwater.conf(5)

# NAME

highwater.conf - settings for highwater and highwaterd

# DESCRIPTION

_/etc/highwater.conf_, or the file that *--config* names, is an INI file. Flags
override it. Names may be in any case, with - or \_. An unknown key is an error.
At its start, *highwaterd*(8) logs a bad line and skips it. *highwater doctor*
lists them all. A line may have 4,095 bytes, and the file 1 MiB.

A boolean is _true_ or _false_, or depends on the host's name, as in
_host in: a,b\*_ or _host not in: a,b\*_.

# [highwater]

*jobs*, *budget*, *reserve*, *margin*, *grow*, *poll*, *stop_on*, *page_out*, *grace*,
*max_stops*, *max_wait*, *pressure*, *pressure_grace*, *state*, *cgroups*, *sensor*
	As the flags of these names in *highwater*(1).

*manage_rlimit_as*
	If false, jobs keep the inherited limit on their address space (default:
	true).

# [memory], [memsw] and [hugetlb]

These are for memory, swap and preallocated huge pages.

*reserve_amount*, *reserve_percent*
	The amount that jobs may not use. The two are added.

*default*
	The limit of a job that asks for none.

*enforce_default*
	If false, such a job may use all that jobs can have (default: true).

*exclhost_ignore_default*
	If true, an exclusive job ignores *default* (default: false).

*mem_fences*
	In [memory]: confine jobs to the NUMA nodes of highwater's CPUs (default:
	false).

*manage_cgswap*
	In [memsw]: start a job only if its swap fits (default: true).

# [daemon]

*cgroup*, *reserve*, *swap_reserve*, *thrash_pressure*, *thrash_time*,
*thrash_available*, *poll*, *grace*, *margin*, *requeue*, *on_stop*, *slurm_requeue*,
*prefer*, *avoid*, *ignore*, *record*, *record_limit*, *metrics*,
*max_processes*, *state*, *warn_after*, *on_warning*
	As the flags of these names in *highwaterd*(8), which takes its settings
	from this section and the next two alone.

# [unit PATTERN] and [cgroup PATTERN]

These tell *highwaterd*(8) how to treat the cgroups whose name, or whole path,
matches a shell pattern. If a section has a bad line, they are never stopped.

*stop*
	*never*, *last*, *first* or *default*. It also covers the cgroups below.

*stop_whole*
	If any process in the cgroup must be stopped, stop them all (default:
	false).

*pause*
	*never* keeps the brake off its processes, and *default* cancels that. It
	also covers the cgroups below.

# SEE ALSO

*highwater*(1), *highwaterd*(8). In _share/doc/highwater_ under the prefix of
the installation, _examples/highwater.conf_ has every key, and _docs/limits.md_
the rules.
