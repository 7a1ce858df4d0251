#include "daemon/policy/names.h"

#include <fnmatch.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define SHORT_ID_DIGITS 12

/* "s", and 13 digits of Crockford's base 32. */
#define SLUID_DIGITS "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_BYTES 14

/* The list ends with NULL. */
static bool names_match_any(const char *const *patterns, const char *name)
{
	while (*patterns && fnmatch(*patterns, name, 0))
		patterns++;
	return *patterns;
}

bool names_next(const char **path, char name[CGROUP_NAME_BYTES])
{
	size_t length;

	*path += strspn(*path, "/");
	length = strcspn(*path, "/");
	snprintf(name, CGROUP_NAME_BYTES, "%.*s", (int)length, *path);
	*path += length;
	return length;
}

static bool names_is_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/*
 * Only the host's systemd makes cgroups in its slices. Below a service, a scope or a user's slice,
 * a container or a user could choose the same names as Slurm.
 */
size_t names_slurm_job(const char *path, char job[SLURM_JOB_BYTES])
{
	char name[CGROUP_NAME_BYTES];
	const char *rest = path;

	*job = '\0';
	while (names_next(&rest, name) && !fnmatch("*.slice", name, 0)) {
		if (!strcmp(name, "user.slice"))
			return 0;
	}
	if (!names_match_any((const char *[]){ "slurmstepd.scope", "*_slurmstepd.scope", NULL },
			     name) ||
	    !names_next(&rest, name))
		return 0;

	if (text_starts_with(name, "job_") && names_is_made_of(name + strlen("job_"), "0123456789"))
		snprintf(job, SLURM_JOB_BYTES, "%.20s", name + strlen("job_"));
	else if (*name == 's' && strlen(name) == SLUID_BYTES &&
		 names_is_made_of(name + 1, SLUID_DIGITS))
		snprintf(job, SLURM_JOB_BYTES, "%.20s", name);

	return *job ? (size_t)(rest - path) : 0;
}

enum cgroup_role names_cgroup_role(const char *path)
{
	static const char *const slice_names[] = {
		"",	    "*.slice",	 "user@*",     "*slurmstepd.scope", "docker",	     "lxc",
		"kubepods", "burstable", "besteffort", "pod*-*-*-*-*",	    "libpod_parent", NULL,
	};
	static const char *const session_paths[] = {
		"/..*",
		"*/init.scope",
		"*/session-*.scope",
		"*/session-*.scope/*",
		"*/elogind",
		"*/elogind/*",
		"*/highwater.*",
		"*/cron.service",
		"*/crond.service",
		"*/cronie.service",
		"*/atd.service",
		"*/ssh.service",
		"*/sshd.service",
		NULL,
	};
	char job[SLURM_JOB_BYTES];
	size_t job_length = names_slurm_job(path, job);

	if (job_length && !path[job_length])
		return ROLE_SLURM_JOB;
	if (job_length && !fnmatch("/step_*/slurm", path + job_length, FNM_PATHNAME))
		return ROLE_SLURM_OWN;
	if (names_match_any(slice_names, basename(path)))
		return ROLE_SLICE;

	return names_match_any(session_paths, path) ? ROLE_SESSION : ROLE_SERVICE;
}

/* With systemd's cgroup driver, a container's name starts with that of its runtime. */
static bool names_find_container(const char *parent, const char *name, struct container_ids *ids)
{
	static const struct {
		const char *prefix, *runtime;
	} runtimes[] = {
		{ "docker-", "docker" },   { "libpod-", "podman" },
		{ "crio-", "cri-o" },	   { "cri-containerd-", "containerd" },
		{ "nerdctl-", "nerdctl" }, { "", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		const char *runtime = runtimes[i].runtime ?: strcmp(parent, "docker") ? "" : parent;
		const char *id = text_starts_with(name, runtimes[i].prefix) ?
					 name + strlen(runtimes[i].prefix) :
					 "";

		if (strspn(id, HEX_DIGITS) != CONTAINER_ID_DIGITS)
			continue;

		memcpy(ids->container, id, CONTAINER_ID_DIGITS);
		return sprintf(ids->label, "%s%scontainer %.*s", runtime, *runtime ? " " : "",
			       SHORT_ID_DIGITS, id);
	}
	if (text_starts_with(name, "lxc.payload."))
		return sprintf(ids->label, "lxc container %s", name + strlen("lxc.payload."));

	return false;
}

/* kubelet names a pod's cgroup podUID, or kubepods-CLASS-podUID.slice with _ in place of -. */
static void names_find_pod(const char *name, char pod[POD_ID_BYTES + 1])
{
	const char *id = text_starts_with(name, "kubepods") ? strstr(name, "-pod") : name;

	id = id && id != name ? id + 1 : name;
	if (!text_starts_with(id, "pod") || strspn(id + 3, HEX_DIGITS "-_") < 32)
		return;

	snprintf(pod, POD_ID_BYTES + 1, "%.*s", (int)strspn(id + 3, HEX_DIGITS "-_"), id + 3);
	for (char *mark = pod; (mark = strchr(mark, '_'));)
		*mark = '-';
}

struct container_ids names_container_ids(const char *path)
{
	char name[CGROUP_NAME_BYTES], parent[CGROUP_NAME_BYTES] = "";
	struct container_ids ids = { 0 };
	bool found = false;

	while (!found && names_next(&path, name)) {
		names_find_pod(name, ids.pod);
		found = names_find_container(parent, name, &ids);
		memcpy(parent, name, sizeof(parent));
	}
	return ids;
}

bool names_container(const char *path, char label[CGROUP_LABEL_BYTES])
{
	struct container_ids ids = names_container_ids(path);

	memcpy(label, ids.label, sizeof(ids.label));
	if (*ids.pod)
		sprintf(label + strlen(label), "%spod %s", *label ? " of " : "", ids.pod);
	return *label;
}

void names_unit(const char *path, char label[CGROUP_LABEL_BYTES])
{
	bool is_system_unit = !fnmatch("/system.slice/*", path, FNM_PATHNAME);

	if (!names_container(path, label))
		snprintf(label, CGROUP_LABEL_BYTES, "%s", is_system_unit ? basename(path) : path);
}

bool names_is_supervisor(const struct process_record *process)
{
	static const char *const supervisors[] = {
		"systemd",   "init",	    "cron",	    "crond",	       "CRON",	 "atd",
		"anacron",   "sshd",	    "sshd-session", "dropbear",	       "login",	 "tmux*",
		"screen",    "SCREEN",	    "zellij",	    "containerd-shim", "conmon", "tini",
		"dumb-init", "docker-init", "catatonit",    "supervisord",     "runsv",	 "runsvdir",
		"s6-s*",     "slurmstepd",  NULL,
	};
	static const char *const shells[] = { "sh",  "bash", "dash", "ash",  "zsh",
					      "ksh", "fish", "csh",  "tcsh", NULL };

	return names_match_any(supervisors, process->name) ||
	       (process->has_terminal && !process->is_fork &&
		names_match_any(shells, process->name));
}
