highwaterd(8)

# NAME

highwaterd - keep a host from running out of memory

# SYNOPSIS

*highwaterd* [_OPTION_...]

# DESCRIPTION

highwaterd sleeps until the kernel reports that memory is growing or short. As
the reserve nears, BPF programs suspend the processes that grow fast. It then
stops the cause, by growth and size together: a process, a service, or a job of
*highwater*(1), which is requeued. It also acts on thrashing.

It needs root, and Linux 6.1 or later with BTF. It is installed disabled: start
it with *systemctl enable --now highwaterd*. *highwater status* shows its state.

SIGHUP reads the configuration file again, and a bad file leaves the old
settings in place. After SIGTERM it exits with nothing left paused.

# OPTIONS

The options of a single letter, with *--prefer*, *--avoid*, *--ignore* and
*--dryrun*, are those of *earlyoom*(1).

; options: highwaterd

# FILES

_/etc/highwater.conf_
	Its section [daemon] has the settings.

_/etc/default/highwaterd_
	The systemd unit takes more options from *HIGHWATERD_ARGS* there.

_/run/highwater_
	Where it finds the runners.

# SEE ALSO

*highwater*(1), *highwater.conf*(5), and
_share/doc/highwater/docs/guarding.md_ under the prefix of the installation.
