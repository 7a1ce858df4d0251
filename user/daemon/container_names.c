#include "daemon/container_names.h"

#include <glob.h>

#include "base/json.h"
#include "daemon/policy/names.h"

#define AUTO_GLOB CLEANUP(globfree)

struct search {
	const char *root;
	struct container_ids ids;
	json_t *names;
};

/* The first source that has a name counts. */
static void container_names_set(const struct search *search, const char *key, const char *name)
{
	if (name && *name && !json_object_get(search->names, key))
		json_object_set_new(search->names, key, json_text(name));
}

/* Takes ownership of the pattern. */
static void container_names_list(const struct search *search, char *pattern, glob_t *found)
{
	AUTO_FREE char *owned = pattern;
	AUTO_FREE char *whole = pattern ? text_format("%s%s", search->root, pattern) : NULL;

	if (whole)
		glob(whole, 0, NULL, found);
}

/*
 * kubelet has a link POD_NAMESPACE_CONTAINER-ID.log for each container, and a folder
 * NAMESPACE_POD_UID for each pod. None of those names can have an underscore.
 */
static void container_names_ask_kubelet(const struct search *search)
{
	AUTO_GLOB glob_t links = { 0 };
	AUTO_GLOB glob_t folders = { 0 };
	char *rest;

	if (*search->ids.container)
		container_names_list(
			search,
			text_format("/var/log/containers/*_*_*-%s.log", search->ids.container),
			&links);
	if (links.gl_pathc) {
		rest = basename(links.gl_pathv[0]);
		*strrchr(rest, '-') = '\0';
		container_names_set(search, "pod", strsep(&rest, "_"));
		container_names_set(search, "namespace", strsep(&rest, "_"));
		container_names_set(search, "container", rest);
	}

	if (*search->ids.pod)
		container_names_list(search, text_format("/var/log/pods/*_*_%s", search->ids.pod),
				     &folders);
	if (folders.gl_pathc) {
		rest = basename(folders.gl_pathv[0]);
		container_names_set(search, "namespace", strsep(&rest, "_"));
		container_names_set(search, "pod", strsep(&rest, "_"));
	}
}

/* Docker's name begins with a slash. */
static void container_names_read_docker(const struct search *search, const json_t *config)
{
	const char *name = json_string_value(json_object_get(config, "Name")) ?: "";

	container_names_set(search, "container", name + (*name == '/'));
}

static void container_names_read_containerd(const struct search *search, const json_t *config)
{
	static const char *const keys[][2] = {
		{ "container", "io.kubernetes.cri.container-name" },
		{ "pod", "io.kubernetes.cri.sandbox-name" },
		{ "namespace", "io.kubernetes.cri.sandbox-namespace" },
		{ "container", "nerdctl/name" },
	};
	const json_t *annotations = json_object_get(config, "annotations");

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		container_names_set(search, keys[i][0],
				    json_string_value(json_object_get(annotations, keys[i][1])));
}

/* Podman and CRI-O list all their containers in one file. */
static void container_names_read_podman(const struct search *search, const json_t *containers)
{
	const json_t *entry;
	size_t i;

	json_array_foreach(containers, i, entry) {
		if (!strcmp(json_string_value(json_object_get(entry, "id")) ?: "",
			    search->ids.container))
			container_names_set(search, "container",
					    json_string_value(json_array_get(
						    json_object_get(entry, "names"), 0)));
	}
}

static void container_names_read(const struct search *search, char *pattern,
				 void (*read_file)(const struct search *, const json_t *))
{
	AUTO_GLOB glob_t files = { 0 };

	container_names_list(search, pattern, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		json_auto_t *content = json_load_file(files.gl_pathv[i], 0, NULL);

		read_file(search, content);
	}
}

void container_names_add(const char *root, const char *cgroup, json_t *object)
{
	const struct search search = { root, names_container_ids(cgroup), object };
	const char *id = search.ids.container;

	container_names_ask_kubelet(&search);
	if (!*id)
		return;

	container_names_read(&search,
			     text_format("/var/lib/docker/containers/%s/config.v2.json", id),
			     container_names_read_docker);
	container_names_read(
		&search,
		text_format("/run/containerd/io.containerd.runtime.v2.task/*/%s/config.json", id),
		container_names_read_containerd);
	container_names_read(&search,
			     strdup("/var/lib/containers/storage/*-containers/*containers.json"),
			     container_names_read_podman);
}
