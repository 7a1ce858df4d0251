/* The names of a container, from each runtime's files. */
#include "daemon/container_names.h"

#include "fixture.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "1b2c3d4e-0000-4000-8000-00000000abcd"

static void assert_names(const struct fixture *root, const char *cgroup, const char *expected)
{
	json_auto_t *names = json_object();

	container_names_add(root->root, cgroup, names);
	assert_text(json_dumps(names, JSON_COMPACT | JSON_SORT_KEYS), expected);
}

TEST(docker_names_its_container)
{
	FIXTURE(root);

	assert_names(&root, "/system.slice/docker-" ID ".scope", "{}");
	fixture_write(&root, "var/lib/docker/containers/" ID "/config.v2.json",
		      "{\"Name\":\"/shop-db-1\"}");
	assert_names(&root, "/system.slice/docker-" ID ".scope", "{\"container\":\"shop-db-1\"}");
	assert_names(&root, "/docker/" ID, "{\"container\":\"shop-db-1\"}");
	assert_names(&root, "/system.slice/cron.service", "{}");
}

TEST(podman_has_one_list_for_all)
{
	FIXTURE(root);

	fixture_write(&root, "var/lib/containers/storage/overlay-containers/containers.json",
		      "[{\"id\":\"ff\",\"names\":[\"other\"]},{\"id\":\"" ID
		      "\",\"names\":[\"web\"]},7]");
	assert_names(&root, "/machine.slice/libpod-" ID ".scope/container",
		     "{\"container\":\"web\"}");
}

TEST(containerd_names_the_pod_too)
{
	FIXTURE(root);

	fixture_write(&root,
		      "run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
		      "{\"annotations\":{\"io.kubernetes.cri.container-name\":\"api\","
		      "\"io.kubernetes.cri.sandbox-name\":\"web-1\","
		      "\"io.kubernetes.cri.sandbox-namespace\":\"shop\"}}");
	assert_names(&root, "/kubepods/burstable/pod" POD "/" ID,
		     "{\"container\":\"api\",\"namespace\":\"shop\",\"pod\":\"web-1\"}");
}

TEST(a_whole_pod_is_named_by_its_folder_of_logs)
{
	FIXTURE(root);

	fixture_write(&root, "var/log/pods/shop_web-1_" POD "/api/0.log", "\n");
	assert_names(&root, "/kubepods/burstable/pod" POD,
		     "{\"namespace\":\"shop\",\"pod\":\"web-1\"}");
}

RUN_TESTS(T(docker_names_its_container), T(podman_has_one_list_for_all),
	  T(containerd_names_the_pod_too), T(a_whole_pod_is_named_by_its_folder_of_logs))
