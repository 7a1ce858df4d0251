#include "doctor/checks.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "runner/policy_config.h"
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
static struct finding checks_fine(char *found)
{
	return (struct finding){ .found = found };
}

static struct finding checks_lack(char *found, const char *consequence, const char *remedy)
{
	return (struct finding){ .found = found, .consequence = consequence, .remedy = remedy };
}

static struct finding checks_kernel(void)
{
	struct utsname system = { 0 };
	char *found;

	uname(&system);
	found = text_format("Linux %s on %s", system.release, system.machine);
	if (strverscmp(system.release, "6.1") >= 0 && !strcmp(system.machine, "x86_64"))
		return checks_fine(found);

	return checks_lack(found, "BPF is tried, but is not tested on such a kernel",
			   "use Linux 6.1 or later, on x86-64");
}

static struct finding checks_btf(void)
{
	if (!access(BTF_PATH, R_OK))
		return checks_fine(strdup(BTF_PATH));

	return checks_lack(strdup("there is no " BTF_PATH), WILL_POLL,
			   "boot a kernel with CONFIG_DEBUG_INFO_BTF=y, and mount /sys");
}

/* It is the load that is asked, since capabilities or a seccomp filter can make root and uid
 * differ. */
static struct finding checks_privileges(const struct sensor *sensor)
{
	char *who = geteuid() ? text_format("user %u", geteuid()) : strdup("root");

	if (sensor_has_brake(sensor) ||
	    (!geteuid() && !strstr(sensor_fallback_reason(sensor), "needs root")))
		return checks_fine(who);

	return checks_lack(who, WILL_POLL,
			   geteuid() ?
				   "use sudo. The jobs still run as you" :
				   "give the container CAP_BPF and CAP_PERFMON, and allow bpf()");
}

static void checks_note_hook(void *context, const char *name, bool attached)
{
	struct checks *checks = context;

	strings_add(attached ? &checks->attached_hooks : &checks->missing_hooks, name);
}

static struct finding checks_hooks(struct checks *checks, struct sensor *sensor)
{
	AUTO_FREE char *missing = NULL;
	size_t count;

	if (!sensor_has_brake(sensor))
		return checks_lack(
			text_format("none: %s", sensor_fallback_reason(sensor)), WILL_POLL,
			"mend what lacks above. 'highwater exec --verbose -- true' shows the kernel's objection");

	sensor_for_each_hook(sensor, checks_note_hook, checks);
	count = strings_count(&checks->attached_hooks);
	if (!checks->missing_hooks.size)
		return checks_fine(text_format("all %zu attach", count));

	missing = strings_join(&checks->missing_hooks);
	return checks_lack(text_format("%zu attach, but not %s", count, missing ?: "others"),
			   "what those hooks would report is found at the next poll instead",
			   "use a kernel that has these tracepoints");
}

static struct finding checks_brake(struct sensor *sensor)
{
	uint64_t touched_bytes = 0;
	int err;

	if (!sensor_has_brake(sensor))
		return checks_lack(strdup("not tested"), WILL_POLL,
				   "get the hooks to attach, or keep a larger --reserve");

	err = brake_test_run(sensor, &touched_bytes);
	if (!err)
		return checks_fine(text_format("suspended a child at %s, with a cap of %s",
					       PAST(touched_bytes, BRAKE_TEST_CAP_BYTES),
					       SIZE(BRAKE_TEST_CAP_BYTES)));

	return checks_lack(err == -ERANGE ?
				   text_format("a child grew to %s, past its cap of %s",
					       SIZE(touched_bytes), SIZE(BRAKE_TEST_CAP_BYTES)) :
				   text_format("the test broke off: %s", strerror(-err)),
			   "jobs may pass their lines until highwater next measures",
			   "use --sensor poll, which measures more often as a line nears");
}

static struct finding checks_cgroup_v2(struct cgroup_path *path)
{
	AUTO_CLOSE int fd = -1;

	if (!strcmp(basename(path->folder), CGROUP_HOME))
		*strrchr(path->folder, '/') = '\0';
	else if (cgroup_scope_is_needed(path) && (!geteuid() || strstr(path->folder, "/user@")))
		return checks_fine(strdup("v2, in a scope that systemd is asked to delegate"));

	fd = file_open_folder_fd(AT_FDCWD, path->folder);
	if (!cgroup_has_controller(fd, "memory"))
		return checks_lack(text_format("v2, with no memory controller in %s", path->folder),
				   NO_CGROUPS,
				   "write +memory to cgroup.subtree_control in its parent");
	if (faccessat(fd, "cgroup.subtree_control", W_OK, AT_EACCESS))
		return checks_lack(text_format("v2, but %s is not writable", path->folder),
				   NO_CGROUPS,
				   "use sudo, or start in a cgroup that is delegated to you");

	return checks_fine(text_format("v2, under %s", path->folder));
}

static struct finding checks_cgroups(int proc_fd)
{
	struct cgroup_path path = { 0 };
	struct finding finding;

	if (cgroup_path_find(proc_fd, &path))
		finding = checks_lack(strdup("none is mounted"), NO_CGROUPS,
				      "mount cgroup2 at /sys/fs/cgroup");
	else if (path.v1)
		finding = checks_lack(strdup("v1, whose limits are only read"), NO_CGROUPS,
				      "boot with systemd.unified_cgroup_hierarchy=1");
	else
		finding = checks_cgroup_v2(&path);
	free(path.folder);
	return finding;
}

static struct finding checks_swap(const struct memory_reading *host, bool has_cgroups)
{
	char *found = host->swap_total_bytes ?
			      text_format("%s free",
					  PART(host->swap_free_bytes, host->swap_total_bytes)) :
			      strdup("none");

	if (has_cgroups || !host->swap_total_bytes)
		return checks_fine(found);

	return checks_lack(found, "jobs may swap without limit, and --swap and --vmem are refused",
			   "mend the cgroups");
}

static struct finding checks_pressure(const struct memory *memory)
{
	AUTO_FREE char *path = psi_find_source(memory, PSI_HOST_PATH);
	const char *consequence = "thrashing holds no job, and highwaterd cannot see it";
	uint64_t pressure;

	if (!path)
		return checks_lack(strdup("this kernel reports none"), consequence,
				   "boot a kernel that has CONFIG_PSI, with psi=1");
	if (psi_read(AT_FDCWD, path, &pressure))
		return checks_lack(text_format("%s holds no reading", path), consequence,
				   "unset " PSI_VARIABLE ", or point it at a PSI file");

	return checks_fine(text_format("%g%%, from %s", (double)pressure / 100, path));
}

static struct finding checks_budget(struct checks *checks, const struct settings *settings,
				    const struct memory_reading *host)
{
	struct policy_config config = { .slots = 1 };
	AUTO_FREE char *budget = NULL;

	plan_fill(settings, host, &config);
	checks->budget_bytes = MIN(config.budget_bytes, plan_room_bytes(&config));
	if (plan_room_bytes(&config) < MIB)
		return checks_lack(text_format("%s is available, and the reserve is %s",
					       SIZE(config.available_bytes),
					       SIZE(config.reserve_bytes)),
				   "no job can start", "free some memory, or lower --reserve");

	budget = plan_describe_budget(settings, host, &config);
	return checks_fine(budget ? strdup(budget + strlen("budget ")) : NULL);
}

static int checks_sensor(struct checks *checks, int proc_fd, const struct memory *memory)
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

	checks->findings[CHECK_PRIVILEGES] = checks_privileges(sensor);
	checks->findings[CHECK_HOOKS] = checks_hooks(checks, sensor);
	checks->findings[CHECK_BRAKE] = checks_brake(sensor);
	sensor_close(sensor);
	return 0;
}

int checks_run(const struct settings *settings, struct checks *checks)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct finding *findings = checks->findings;
	struct memory *memory = NULL;
	struct memory_reading host;
	int err = MIN(proc_fd, 0) ?: plan_open_host(proc_fd, &memory, &host);

	err = err ?: checks_sensor(checks, proc_fd, memory);
	if (!err) {
		findings[CHECK_KERNEL] = checks_kernel();
		findings[CHECK_BTF] = checks_btf();
		findings[CHECK_CGROUPS] = checks_cgroups(proc_fd);
		findings[CHECK_SWAP] = checks_swap(&host, !findings[CHECK_CGROUPS].remedy);
		findings[CHECK_PRESSURE] = checks_pressure(memory);
		findings[CHECK_BUDGET] = checks_budget(checks, settings, &host);
	}
	memory_close(memory);
	return err;
}

void checks_free(struct checks *checks)
{
	for (size_t i = 0; i < CHECKS; i++)
		free(checks->findings[i].found);
	strings_free(&checks->attached_hooks);
	strings_free(&checks->missing_hooks);
}
