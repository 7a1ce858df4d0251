#include "doctor/checks.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/policy_config.h"
#include "doctor/brake_test.h"
#include "host/cgroup/base.h"
#include "host/cgroup/group.h"
#include "host/cgroup/scope.h"
#include "host/process.h"
#include "host/psi.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define WILL_POLL "highwater polls, and has no brake: a fast job can pass its line between polls"
#define NO_CGROUPS \
	"usage comes from the process tree, tmpfs is only estimated, and swap cannot be limited"

/* Each of these takes found. */
static struct finding checkup_fine(char *found)
{
	return (struct finding){ .found = found };
}

static struct finding checkup_lack(char *found, const char *consequence, const char *remedy)
{
	return (struct finding){ .found = found, .consequence = consequence, .remedy = remedy };
}

static struct finding checkup_kernel(void)
{
	struct utsname system = { 0 };
	char *found;

	uname(&system);
	found = text_format("Linux %s on %s", system.release, system.machine);
	if (strverscmp(system.release, "6.1") >= 0 && !strcmp(system.machine, "x86_64"))
		return checkup_fine(found);

	return checkup_lack(found, "BPF is tried, but is not tested on such a kernel",
			    "use Linux 6.1 or later, on x86-64");
}

static struct finding checkup_btf(void)
{
	if (!access(BTF_PATH, R_OK))
		return checkup_fine(strdup(BTF_PATH));

	return checkup_lack(strdup("there is no " BTF_PATH), WILL_POLL,
			    "boot a kernel with CONFIG_DEBUG_INFO_BTF=y, and mount /sys");
}

/* It is the load that is asked, since capabilities or a seccomp filter can make root and uid
 * differ. */
static struct finding checkup_privileges(const struct sensor *sensor)
{
	char *who = geteuid() ? text_format("user %u", geteuid()) : strdup("root");

	if (sensor_has_brake(sensor) ||
	    (!geteuid() && !strstr(sensor_fallback_reason(sensor), "needs root")))
		return checkup_fine(who);

	return checkup_lack(who, WILL_POLL,
			    geteuid() ?
				    "use sudo. The jobs still run as you" :
				    "give the container CAP_BPF and CAP_PERFMON, and allow bpf()");
}

static void checkup_note_hook(void *context, const char *name, bool attached)
{
	struct checkup *checkup = context;

	strings_add(attached ? &checkup->attached_hooks : &checkup->missing_hooks, name);
}

static struct finding checkup_hooks(struct checkup *checkup, struct sensor *sensor)
{
	AUTO_FREE char *missing = NULL;
	size_t count;

	if (!sensor_has_brake(sensor))
		return checkup_lack(
			text_format("none: %s", sensor_fallback_reason(sensor)), WILL_POLL,
			"mend what lacks above. 'highwater exec --verbose -- true' shows the kernel's objection");

	sensor_for_each_hook(sensor, checkup_note_hook, checkup);
	count = strings_count(&checkup->attached_hooks);
	if (!checkup->missing_hooks.size)
		return checkup_fine(text_format("all %zu attach", count));

	missing = strings_join(&checkup->missing_hooks);
	return checkup_lack(text_format("%zu attach, but not %s", count, missing ?: "others"),
			    "what those hooks would report is found at the next poll instead",
			    "use a kernel that has these tracepoints");
}

static struct finding checkup_brake(struct sensor *sensor)
{
	uint64_t touched_bytes = 0;
	int err;

	if (!sensor_has_brake(sensor))
		return checkup_lack(strdup("not tested"), WILL_POLL,
				    "get the hooks to attach, or keep a larger --reserve");

	err = trial_run(sensor, &touched_bytes);
	if (!err)
		return checkup_fine(text_format("suspended a child at %s, with a cap of %s",
						PAST(touched_bytes, TRIAL_CAP_BYTES),
						SIZE(TRIAL_CAP_BYTES)));

	return checkup_lack(err == -ERANGE ?
				    text_format("a child grew to %s, past its cap of %s",
						SIZE(touched_bytes), SIZE(TRIAL_CAP_BYTES)) :
				    text_format("the test broke off: %s", strerror(-err)),
			    "jobs may pass their lines until highwater next measures",
			    "use --sensor poll, which measures more often as a line nears");
}

static struct finding checkup_cgroup_v2(struct cgroup_path *path)
{
	AUTO_CLOSE int fd = -1;

	if (!strcmp(basename(path->folder), CGROUP_HOME))
		*strrchr(path->folder, '/') = '\0';
	else if (cgroup_scope_is_needed(path) && (!geteuid() || strstr(path->folder, "/user@")))
		return checkup_fine(strdup("v2, in a scope that systemd is asked to delegate"));

	fd = file_open_folder_fd(AT_FDCWD, path->folder);
	if (!cgroup_has_controller(fd, "memory"))
		return checkup_lack(
			text_format("v2, with no memory controller in %s", path->folder),
			NO_CGROUPS, "write +memory to cgroup.subtree_control in its parent");
	if (faccessat(fd, "cgroup.subtree_control", W_OK, AT_EACCESS))
		return checkup_lack(text_format("v2, but %s is not writable", path->folder),
				    NO_CGROUPS,
				    "use sudo, or start in a cgroup that is delegated to you");

	return checkup_fine(text_format("v2, under %s", path->folder));
}

static struct finding checkup_cgroups(int proc_fd)
{
	struct cgroup_path path = { 0 };
	struct finding finding;

	if (cgroup_path_find(proc_fd, &path))
		finding = checkup_lack(strdup("none is mounted"), NO_CGROUPS,
				       "mount cgroup2 at /sys/fs/cgroup");
	else if (path.v1)
		finding = checkup_lack(strdup("v1, whose limits are only read"), NO_CGROUPS,
				       "boot with systemd.unified_cgroup_hierarchy=1");
	else
		finding = checkup_cgroup_v2(&path);
	free(path.folder);
	return finding;
}

static struct finding checkup_swap(const struct memory_reading *host, bool has_cgroups)
{
	char *found = host->swap_total_bytes ?
			      text_format("%s free",
					  PART(host->swap_free_bytes, host->swap_total_bytes)) :
			      strdup("none");

	if (has_cgroups || !host->swap_total_bytes)
		return checkup_fine(found);

	return checkup_lack(found, "jobs may swap without limit, and --swap and --vmem are refused",
			    "mend the cgroups");
}

static struct finding checkup_pressure(const struct memory *memory)
{
	AUTO_FREE char *path = psi_find_source(memory, PSI_HOST_PATH);
	const char *consequence = "thrashing holds no job, and highwaterd cannot see it";
	uint64_t pressure;

	if (!path)
		return checkup_lack(strdup("this kernel reports none"), consequence,
				    "boot a kernel that has CONFIG_PSI, with psi=1");
	if (psi_read(AT_FDCWD, path, &pressure))
		return checkup_lack(text_format("%s holds no reading", path), consequence,
				    "unset " PSI_VARIABLE ", or point it at a PSI file");

	return checkup_fine(text_format("%g%%, from %s", (double)pressure / 100, path));
}

static struct finding checkup_budget(struct checkup *checkup, const struct settings *settings,
				     const struct memory_reading *host)
{
	struct policy_config config = { .slots = 1 };
	AUTO_FREE char *budget = NULL;

	plan_fill(settings, host, &config);
	checkup->budget_bytes = MIN(config.budget_bytes, plan_room_bytes(&config));
	if (plan_room_bytes(&config) < MIB)
		return checkup_lack(text_format("%s is available, and the reserve is %s",
						SIZE(config.available_bytes),
						SIZE(config.reserve_bytes)),
				    "no job can start", "free some memory, or lower --reserve");

	budget = plan_describe_budget(settings, host, &config);
	return checkup_fine(budget ? strdup(budget + strlen("budget ")) : NULL);
}

static int checkup_sensor(struct checkup *checkup, int proc_fd, const struct memory *memory)
{
	const struct sensor_config config = { .kind = SENSOR_AUTO,
					      .slots = 1,
					      .poll_ns = SECOND_NS,
					      .proc_fd = proc_fd,
					      .jobs_cgroup_fd = -1,
					      .memory = memory };
	struct sensor *sensor;
	int err = sensor_open(&config, &sensor);

	if (err)
		return err;

	checkup->findings[CHECK_PRIVILEGES] = checkup_privileges(sensor);
	checkup->findings[CHECK_HOOKS] = checkup_hooks(checkup, sensor);
	checkup->findings[CHECK_BRAKE] = checkup_brake(sensor);
	sensor_close(sensor);
	return 0;
}

int checkup_run(const struct settings *settings, struct checkup *checkup)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct finding *findings = checkup->findings;
	struct memory *memory = NULL;
	struct memory_reading host;
	int err = MIN(proc_fd, 0) ?: plan_open_host(proc_fd, &memory, &host);

	err = err ?: checkup_sensor(checkup, proc_fd, memory);
	if (!err) {
		findings[CHECK_KERNEL] = checkup_kernel();
		findings[CHECK_BTF] = checkup_btf();
		findings[CHECK_CGROUPS] = checkup_cgroups(proc_fd);
		findings[CHECK_SWAP] = checkup_swap(&host, !findings[CHECK_CGROUPS].remedy);
		findings[CHECK_PRESSURE] = checkup_pressure(memory);
		findings[CHECK_BUDGET] = checkup_budget(checkup, settings, &host);
	}
	memory_close(memory);
	return err;
}

void checkup_free(struct checkup *checkup)
{
	for (size_t i = 0; i < CHECKS; i++)
		free(checkup->findings[i].found);
	strings_free(&checkup->attached_hooks);
	strings_free(&checkup->missing_hooks);
}
