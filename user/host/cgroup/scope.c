#include "host/cgroup/scope.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/xattr.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/affinity.h"
#include "host/keyfile.h"

#define ARRIVAL_TRIES 2000
#define ARRIVAL_PAUSE_US 5000

bool cgroup_scope_is_needed(const struct cgroup_path *path)
{
	const char *kind = strrchr(path->folder, '.') ?: "";

	return sd_booted() > 0 && (!strcmp(kind, ".scope") || !strcmp(kind, ".service")) &&
	       getxattr(path->folder, "user.delegate", NULL, 0) < 0;
}

/* cpu.max is "quota period", and systemd wants the quota for a period of one second. */
static int cgroup_scope_read_quota(int fd, const char *file, uint64_t *quota_us)
{
	char text[64];
	char *period;

	if (file_read(fd, file, text, sizeof(text)) || text_starts_with(text, "max"))
		return -ENODATA;

	*quota_us = strtoull(text, &period, 10) * 1000000;
	*quota_us /= strtoull(period, NULL, 10) ?: 1;
	return 0;
}

static const struct limit {
	const char *file, *property;
	int (*read)(int fd, const char *file, uint64_t *value);
} limits[] = {
	{ "memory.max", "MemoryMax", keyfile_read_number },
	{ "memory.high", "MemoryHigh", keyfile_read_number },
	{ "memory.swap.max", "MemorySwapMax", keyfile_read_number },
	{ "pids.max", "TasksMax", keyfile_read_number },
	{ "cpu.max", "CPUQuotaPerSecUSec", cgroup_scope_read_quota },
};

static uint64_t cgroup_scope_tightest(const struct cgroup_path *path, const struct limit *limit)
{
	AUTO_FREE char *folder = strdup(path->folder);
	uint64_t tightest = UINT64_MAX;

	while (folder && strlen(folder) >= path->mount_length) {
		AUTO_CLOSE int fd = file_open_folder_fd(AT_FDCWD, folder);
		uint64_t value;

		if (fd >= 0 && !limit->read(fd, limit->file, &value))
			tightest = MIN(tightest, value);
		*strrchr(folder, '/') = '\0';
	}
	return tightest;
}

/* sd-bus remembers a failed append and reports it on sending, so no result is checked here. */
static void cgroup_scope_add_properties(sd_bus_message *call, const struct cgroup_path *path)
{
	AUTO_FREE char *slice = NULL;

	sd_bus_message_append(call, "(sv)(sv)(sv)(sv)", "Description", "s", "highwater's jobs",
			      "Delegate", "b", 1, "CollectMode", "s", "inactive-or-failed", "PIDs",
			      "au", 1, (uint32_t)getpid());

	if ((geteuid() ? sd_pid_get_user_slice : sd_pid_get_slice)(0, &slice) >= 0)
		sd_bus_message_append(call, "(sv)", "Slice", "s", slice);

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		sd_bus_message_append(call, "(sv)", limits[i].property, "t",
				      cgroup_scope_tightest(path, &limits[i]));
}

static int cgroup_scope_start(const struct cgroup_path *path, const char *name)
{
	CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int err = geteuid() ? sd_bus_open_user(&bus) : sd_bus_open_system(&bus);

	if (err >= 0)
		err = sd_bus_message_new_method_call(
			bus, &call, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
			"org.freedesktop.systemd1.Manager", "StartTransientUnit");
	if (err < 0)
		return err;

	sd_bus_message_append(call, "ss", name, "fail");
	sd_bus_message_open_container(call, 'a', "(sv)");
	cgroup_scope_add_properties(call, path);
	sd_bus_message_close_container(call);
	sd_bus_message_append(call, "a(sa(sv))", 0);

	err = sd_bus_call(bus, call, SCOPE_BUS_TIMEOUT_US, NULL, NULL);
	return MIN(err, 0);
}

int cgroup_scope_enter(int proc_fd, struct cgroup_path *path)
{
	struct affinity affinity;
	char name[64];
	int err = affinity_save(&affinity);

	snprintf(name, sizeof(name), "highwater-%d-%" PRIx32 ".scope", getpid(), arc4random());
	err = err ?: cgroup_scope_start(path, name);

	/* The reply only says that the move is queued. */
	for (int try = 0; !err && try < ARRIVAL_TRIES; try++) {
		free(TAKE(path->folder));
		err = cgroup_path_find(proc_fd, path);
		if (!err && strstr(path->folder, name))
			return affinity_restore(&affinity);
		usleep(ARRIVAL_PAUSE_US);
	}
	return err ?: -ETIMEDOUT;
}
