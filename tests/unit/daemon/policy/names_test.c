/* What the name of a cgroup says, and which sections of the configuration match it. */
#include "cli/daemon/sections.h"
#include "daemon/policy/names.h"
#include "test.h"

#define ID "3f2a9c1b7d4e00112233445566778899aabbccddeeff00112233445566778899"

TEST(slices_and_sessions_are_no_services)
{
	static const char *const loose[] = { "",
					     "/",
					     "/system.slice",
					     "/init.scope",
					     "/user.slice/user-7.slice/session-c3.scope",
					     "/user.slice/user-7.slice/user@7.service",
					     "/a.scope/highwater.run.1/keeper" };

	for (size_t i = 0; i < ARRAY_SIZE(loose); i++)
		assert_in_range(names_cgroup_role(loose[i]), ROLE_SLICE, ROLE_SESSION);
	assert_int_equal(names_cgroup_role("/system.slice/web.service"), ROLE_SERVICE);
	assert_int_equal(
		names_cgroup_role("/user.slice/user-7.slice/user@7.service/app.slice/a.service"),
		ROLE_SERVICE);
}

TEST(only_slurms_own_cgroups_are_its_jobs)
{
	static const char *const cases[][2] = {
		{ "/system.slice/slurmstepd.scope/job_42/step_batch/user/task_0", "42" },
		{ "/system.slice/node1_slurmstepd.scope/job_42", "42" },
		{ "/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0", "sEKNKTV3WPV500" },
		{ "/system.slice/slurmstepd.scope/system", "" },
		{ "/system.slice/slurmstepd.scope/job_4;reboot", "" },
		{ "/user.slice/user-7.slice/user@7.service/slurmstepd.scope/job_42", "" },
		{ "/system.slice/docker-" ID ".scope/system.slice/slurmstepd.scope/job_42", "" },
		{ "/lxc.payload.a/system.slice/slurmstepd.scope/job_42", "" },
	};
	char job[SLURM_JOB_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		names_slurm_job(cases[i][0], job);
		assert_string_equal(job, cases[i][1]);
	}
}

TEST(containers_and_pods_are_named_by_runtime_and_id)
{
	static const char *const cases[][2] = {
		{ "/system.slice/docker-" ID ".scope/worker", "docker container 3f2a9c1b7d4e" },
		{ "/docker/" ID, "docker container 3f2a9c1b7d4e" },
		{ "/machine.slice/libpod-" ID ".scope/container", "podman container 3f2a9c1b7d4e" },
		{ "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice/cri-containerd-" ID
		  ".scope",
		  "containerd container 3f2a9c1b7d4e of pod 0a1b2c3d-1111-2222-3333-444455556666" },
		{ "/kubepods/besteffort/pod0a1b2c3d-1111-2222-3333-444455556666",
		  "pod 0a1b2c3d-1111-2222-3333-444455556666" },
		{ "/lxc.payload.web/init.scope", "lxc container web" },
		{ "/system.slice/docker.service", "docker.service" },
		{ "/batch.slice/a.service", "/batch.slice/a.service" },
	};
	char label[CGROUP_LABEL_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		names_unit(cases[i][0], label);
		assert_string_equal(label, cases[i][1]);
	}
}

static bool section_matches(const char *section, const char *path)
{
	struct cgroup_record cgroup = { 0 };
	struct cgroup_rules rules = { 0 };

	assert_true(sections_is_for_cgroups(section));
	assert_null(sections_add_stop(&rules, section, "Never"));
	cgroup_rules_apply(&rules, path, &cgroup);
	free(rules.all);
	return cgroup.configured == PREFERENCE_NEVER;
}

TEST(a_sections_pattern_may_be_written_as_people_do)
{
	static const char *const sections[] = { "unit db.service",
						"unit db",
						" Unit  \"d[a-c].service\" ",
						"unit d*",
						"cgroup /system.slice/db.service",
						"cgroup system.slice/db.service/",
						"cgroup /sys/fs/cgroup/system.slice/*.service",
						"cgroup */db.service" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		assert_true(section_matches(sections[i], "/system.slice/db.service"));
		assert_false(section_matches(sections[i], "/other.slice/web.service"));
	}
	assert_true(section_matches("unit a\\x2db.service", "/a\\x2db.service"));
	assert_false(sections_is_for_cgroups("units"));
}

RUN_TESTS(T(slices_and_sessions_are_no_services), T(only_slurms_own_cgroups_are_its_jobs),
	  T(containers_and_pods_are_named_by_runtime_and_id),
	  T(a_sections_pattern_may_be_written_as_people_do))
