highwaterd(8)

# NAME

highwaterd - keep a host from running out of memory

# SYNOPSIS

*highwaterd* [_OPTION_...]

# DESCRIPTION

highwaterd sleeps until the kernel reports that memory is growing or short. At
the reserve, it pauses the threads that grow fast. It then stops what has caused
the growth: a process, a parent with its children, a service, a container, or a
job of *highwater*(1), which is requeued. Growth within *memory.min* or
*memory.low*, or back to a service's usual size, is not to blame. It also acts on
thrashing, and warns of slow leaks.

It needs root, and Linux 5.14 or later with BTF. It is installed disabled: start
it with *systemctl enable --now highwaterd*. *highwater status* shows its state,
and *highwater incidents* what it has stopped, or in a dry run would have.

At the start, a bad line of the configuration file is logged and skipped.
SIGHUP reads the file again, and then a bad file leaves the old
settings in place. After SIGTERM it exits with nothing left paused.

# OPTIONS

It accepts all options of *earlyoom*(1). Of those, *-k*, *-i*, *--kernel-oom* and
*--kill-wait* have no effect.

; options: highwaterd

# FILES

_/etc/highwater.conf_
	Its sections [daemon], [unit _PATTERN_] and [cgroup _PATTERN_] have the
	settings.

_/etc/default/highwaterd_
	The systemd unit takes more options from *HIGHWATERD_ARGS* there.

_/var/lib/highwater_
	The history of each service's usage, and the incidents.

_/run/highwater_
	Its socket, for *highwater status*.

# SEE ALSO

*highwater*(1), *highwater.conf*(5), and
_share/doc/highwater/docs/guarding.md_ under the prefix of the installation.
