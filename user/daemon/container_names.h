/* The names that people have given a container and its pod, from the files of its runtime. */
#pragma once

#include <jansson.h>

/*
 * Sets `container`, `pod` and `namespace` in the object, as far as the files under root give them
 * for this cgroup. root is "" for the host's own. This can block.
 */
void container_names_add(const char *root, const char *cgroup, json_t *object);
