/* Finds the folder of the cgroup that controls this process's memory. */
#pragma once

#include "base/util.h"

struct cgroup_path {
	char *folder;
	size_t mount_length; /* the length of the mount point at the start of `folder` */
	bool v1;
};

/* -ENOENT if no such hierarchy is mounted. The caller frees path->folder. */
int cgroup_path_find(int proc_fd, struct cgroup_path *path);
