#include "doctor/checks.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "brake/page_out.h"
#include "brake/rewind.h"
#include "brake/seize.h"
#include "daemon/unmatched.h"
#include "doctor/brake_test.h"
#include "engine/host_memory.h"
#include "host/cgroup/base.h"
#include "host/cgroup/group.h"
#include "host/cgroup/scope.h"
#include "host/cgroup/scope_cost.h"
#include "host/process.h"
#include "host/psi.h"

#define WILL_POLL "highwater polls, so a fast job can pass its limit between two polls"
#define NO_CGROUPS \
	"usage comes from the process tree, tmpfs is only estimated, and swap cannot be limited"

/* Both take ownership of found. */
static struct check_result check_passed(char *found)
{
	return (struct check_result){ .found = found };
}

static struct check_result check_failed(char *found, const char *consequence, const char *fix)
{
	return (struct check_result){ .found = found, .consequence = consequence, .fix = fix };
}

static struct check_result checks_kernel(const struct sensor *sensor)
{
	struct utsname system = { 0 };
	char *found;

	uname(&system);
	found = text_format("Linux %s on %s, with pages of %s", system.release, system.machine,
			    SIZE((uint64_t)getpagesize()));
	if (strcmp(system.machine, "x86_64") != 0 && strcmp(system.machine, "aarch64") != 0)
		return check_failed(found, "highwater has not been tested on such a machine",
				    "use x86-64 or arm64");
	if (!sensor_has_bpf(sensor) && strverscmp(system.release, BPF_OLDEST_KERNEL) < 0)
		return check_failed(found, WILL_POLL, "use Linux " BPF_OLDEST_KERNEL " or later");

	return check_passed(found);
}

static struct check_result checks_btf(void)
{
	if (!access(BPF_BTF_PATH, R_OK))
		return check_passed(strdup(BPF_BTF_PATH));

	return check_failed(strdup("there is no " BPF_BTF_PATH), WILL_POLL,
			    "boot a kernel with CONFIG_DEBUG_INFO_BTF=y, and mount /sys");
}

/*
 * Judges by why BPF was refused, and not by the uid. Capabilities can let another user load BPF,
 * and a seccomp filter can forbid it to root.
 */
static struct check_result checks_privileges(const struct sensor *sensor)
{
	const struct bpf_refusal *refusal = sensor_bpf_refusal(sensor);
	AUTO_FREE char *who = geteuid() ? text_format("user %u", geteuid()) : strdup("root");

	if (!refusal || !refusal->is_about_privilege)
		return check_passed(TAKE(who));

	return check_failed(text_format("%s: %s", who ?: "", refusal->cause), WILL_POLL,
			    refusal->fix);
}

static void checks_add_program(void *context, const char *name, bool attached)
{
	struct checks *checks = context;

	strings_add(attached ? &checks->attached_programs : &checks->missing_programs, name);
}

static struct check_result checks_programs(struct checks *checks, struct sensor *sensor)
{
	const struct bpf_refusal *refusal = sensor_bpf_refusal(sensor);
	AUTO_FREE char *missing = NULL;
	size_t count;

	if (refusal)
		return check_failed(text_format("none: %s", refusal->cause), WILL_POLL,
				    refusal->fix);

	sensor_for_each_tracepoint(sensor, checks_add_program, checks);
	count = strings_count(&checks->attached_programs);
	if (!checks->missing_programs.size)
		return check_passed(text_format("all %zu BPF programs attach", count));

	missing = strings_join(&checks->missing_programs);
	return check_failed(
		text_format("%zu BPF programs attach, but not %s", count, missing ?: "others"),
		"the events of the missing programs are noticed only at the next poll",
		"use a kernel that has these tracepoints");
}

#define CANNOT_PARK \
	"jobs are frozen where there are cgroups, and elsewhere stopped and run again instead of paused"

static struct check_result checks_brake(struct sensor *sensor, int proc_fd)
{
	const char *obstacle = seize_find_obstacle();
	struct brake_test test = { 0 };
	int err;

	if (obstacle)
		return check_failed(text_format("no parking: %s", obstacle), CANNOT_PARK,
				    "allow ptrace for highwater");
	if (!sensor_has_bpf(sensor))
		return check_failed(
			strdup("parking, but only once a poll has seen the growth"), WILL_POLL,
			"get the BPF programs to attach, as described above, or use a larger --reserve");

	err = brake_test_run(sensor, proc_fd, &test);
	if (!err)
		return check_passed(text_format("%s a child at %s, with a cap of %s",
						test.was_parked ? "parked" : "suspended (SIGSTOP)",
						PAST(test.touched_bytes, BRAKE_TEST_CAP_BYTES),
						SIZE(BRAKE_TEST_CAP_BYTES)));

	return check_failed(
		err == -ERANGE ? text_format("a child grew to %s, past its cap of %s",
					     SIZE(test.touched_bytes), SIZE(BRAKE_TEST_CAP_BYTES)) :
				 text_format("the test could not finish: %s", strerror(-err)),
		"jobs may pass their limits until the next poll",
		"use --sensor poll, which measures more often as usage nears a limit");
}

static struct check_result checks_rewind(void)
{
	const char *obstacle = rewind_obstacle(NULL);

	if (!obstacle)
		return check_passed(
			strdup("any compiler of a build can be started again in place"));

	return check_failed(
		text_format("no rewind: %s", obstacle),
		"a compiler that the loader's hook misses, as under Go, SCons or a sandbox, is paused or killed instead of run again. Hooked compilers lose nothing",
		"lift that restriction, or start those compilers through 'highwater submit'");
}

static struct check_result checks_scope(const struct cgroup_path *path)
{
	AUTO_FREE char *cost = scope_cost_find(path);

	if (!cost)
		return check_passed(strdup("v2, in a scope that highwater will ask systemd for"));

	return check_failed(text_format("v2, but in a systemd scope %s", cost), NO_CGROUPS,
			    "give the unit Delegate=yes, or accept that with --cgroups on");
}

static struct check_result checks_cgroup_v2(struct cgroup_path *path)
{
	AUTO_CLOSE int fd = -1;

	if (!strcmp(basename(path->folder), CGROUP_HOME))
		*strrchr(path->folder, '/') = '\0';
	else if (cgroup_scope_is_needed(path) &&
		 (!geteuid() || strstr(path->folder, "/user.slice/")))
		return checks_scope(path);

	fd = file_open_folder_fd(AT_FDCWD, path->folder);
	if (!cgroup_has_controller(fd, "memory"))
		return check_failed(
			text_format("v2, with no memory controller in %s", path->folder),
			NO_CGROUPS, "write +memory to cgroup.subtree_control in its parent");
	if (faccessat(fd, "cgroup.subtree_control", W_OK, AT_EACCESS))
		return check_failed(
			text_format("v2, but %s is not writable", path->folder), NO_CGROUPS,
			"run it with sudo, or start it in a cgroup that is delegated to you");

	return check_passed(text_format("v2, under %s", path->folder));
}

static struct check_result checks_cgroups(int proc_fd)
{
	struct cgroup_path path = { 0 };
	struct check_result result;

	if (cgroup_path_find(proc_fd, &path))
		result = check_failed(strdup("none is mounted"), NO_CGROUPS,
				      "mount cgroup2 at /sys/fs/cgroup");
	else if (path.v1)
		result = check_failed(
			strdup("v1: highwater reads its limits, but creates no cgroups"),
			NO_CGROUPS, "boot with systemd.unified_cgroup_hierarchy=1");
	else
		result = checks_cgroup_v2(&path);
	free(path.folder);
	return result;
}

static struct check_result checks_swap(const struct memory_reading *host, bool has_cgroups)
{
	char *found = host->swap_total_bytes ?
			      text_format("%s free",
					  PART(host->swap_free_bytes, host->swap_total_bytes)) :
			      strdup("none");

	if (has_cgroups || !host->swap_total_bytes)
		return check_passed(found);

	return check_failed(found, "jobs may swap without limit, and --swap and --vmem are refused",
			    "let highwater create cgroups, as described above");
}

static struct check_result checks_page_out(const struct memory_reading *host, bool has_cgroups)
{
	const char *means = page_out_means(has_cgroups);

	if (!host->swap_total_bytes)
		return check_passed(strdup(
			"not without swap. With it, a long job could wait there instead of being stopped"));
	if (means)
		return check_passed(text_format("by %s", means));

	return check_failed(
		strdup("no means: highwater has no cgroups, no CAP_SYS_NICE and no ptrace"),
		"jobs are stopped where they could have waited in swap",
		"run it with sudo, or allow ptrace");
}

static struct check_result checks_pressure(const struct memory *memory)
{
	AUTO_FREE char *path = psi_find_source(memory, PSI_HOST_PATH);
	const char *consequence =
		"jobs start even while the host thrashes, and highwaterd cannot detect thrashing";
	uint64_t pressure;

	if (!path)
		return check_failed(strdup("this kernel reports none"), consequence,
				    "boot a kernel that has CONFIG_PSI, with psi=1");
	if (psi_read(AT_FDCWD, path, &pressure))
		return check_failed(text_format("%s holds no reading", path), consequence,
				    "unset " PSI_VARIABLE ", or point it at a PSI file");

	return check_passed(text_format("%g%%, from %s", (double)pressure / 100, path));
}

static struct check_result checks_budget(struct checks *checks,
					 const struct policy_options *options,
					 const struct memory_reading *host)
{
	struct policy_config config = policy_config_compute(options, host);

	checks->budget_bytes = MIN(config.budget_bytes, policy_config_room_bytes(&config));
	if (policy_config_room_bytes(&config) < MIB)
		return check_failed(text_format("%s is available, and the reserve is %s",
						SIZE(config.available_bytes),
						SIZE(config.reserve_bytes)),
				    "no job can start", "free some memory, or lower --reserve");

	return check_passed(policy_config_describe_budget(options, host, &config));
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

	checks->results[CHECK_KERNEL] = checks_kernel(sensor);
	checks->results[CHECK_PRIVILEGES] = checks_privileges(sensor);
	checks->results[CHECK_PROGRAMS] = checks_programs(checks, sensor);
	checks->results[CHECK_BRAKE] = checks_brake(sensor, proc_fd);
	checks->results[CHECK_REWIND] = checks_rewind();
	sensor_close(sensor);
	return 0;
}

static struct check_result checks_config(const struct checked_file *file)
{
	CLEANUP(strings_free) struct strings notices = { 0 };
	AUTO_FREE char *joined = NULL;

	for_each_string(problem, file->skipped) {
		AUTO_FREE char *sentence = text_format("%s.", problem);

		strings_add(&notices, sentence);
	}
	unmatched_describe(file->rules, &notices);
	joined = strings_join(&notices);
	if (file->skipped->size)
		return check_failed(
			TAKE(joined),
			"highwaterd guards without those lines, and runs refuse to start",
			"correct them, and reload highwaterd");

	return check_passed(
		text_format("%s %s%s%s", file->path,
			    access(file->path, F_OK) ? "does not exist" : "has no bad line",
			    notices.size ? ". " : "", joined ?: ""));
}

int checks_run(const struct policy_options *options, const struct checked_file *file,
	       struct checks *checks)
{
	AUTO_CLOSE int proc_fd = process_open_proc();
	struct check_result *results = checks->results;
	struct memory *memory = NULL;
	struct memory_reading host;
	int err = MIN(proc_fd, 0) ?: host_memory_open(proc_fd, &memory, &host);

	results[CHECK_CONFIG] = checks_config(file);
	results[CHECK_BTF] = checks_btf();
	err = err ?: checks_sensor(checks, proc_fd, memory);
	if (!err) {
		results[CHECK_CGROUPS] = checks_cgroups(proc_fd);
		results[CHECK_SWAP] = checks_swap(&host, !results[CHECK_CGROUPS].fix);
		results[CHECK_PAGE_OUT] = checks_page_out(&host, !results[CHECK_CGROUPS].fix);
		results[CHECK_PRESSURE] = checks_pressure(memory);
		results[CHECK_BUDGET] = checks_budget(checks, options, &host);
	}
	memory_close(memory);
	return err;
}

void checks_free(struct checks *checks)
{
	for (size_t i = 0; i < CHECKS; i++)
		free(checks->results[i].found);
	strings_free(&checks->attached_programs);
	strings_free(&checks->missing_programs);
}
