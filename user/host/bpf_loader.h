/* Loads the runner's or the daemon's BPF programs, and maps their arrays. */
#pragma once

#include <bpf/libbpf.h>

#include "base/util.h"

/* The values for bpf/common/settings.bpf.c. */
struct bpf_host_settings {
	uint32_t page_shift;
	uint64_t pid_namespace_inode;
};

struct bpf_loader {
	int proc_fd;
	/*
	 * Opens and configures a skeleton, destroying that of an earlier call. Returns its libbpf
	 * object, or NULL with errno set.
	 */
	struct bpf_object *(*open)(void *context, const struct bpf_host_settings *settings);
	void *context;
	/* Names of programs to leave out if the kernel lacks their tracepoint. Ends with NULL. */
	const char *const *optional_programs;
};

/* Loads and does not attach. With --verbose, libbpf and the verifier say why a load has failed. */
int bpf_loader_load(const struct bpf_loader *loader);

/*
 * Creating maps is quick, since it needs none of the kernel's types. The first does so for an
 * object that will never be loaded, and the second gives them to one that will. Each list of names
 * ends with NULL.
 */
int bpf_loader_create_maps(const struct bpf_object *object, const char *const *names);
int bpf_loader_reuse_maps(const struct bpf_object *object, const struct bpf_object *owner,
			  const char *const *names);

/* Keeps the skeleton's own attach from these programs. */
void bpf_loader_hold_back(const struct bpf_object *object, const char *const *names);

/* Attaches those that are loaded, in their order, or detaches them. It needs no privilege. */
int bpf_loader_set_attached(const struct bpf_object_skeleton *skeleton, const char *const *names,
			    bool attached);

/* Maps an array into this process, and not into its children. Returns NULL with errno set. */
void *bpf_loader_map_array(const struct bpf_map *map);
void bpf_loader_unmap_array(const struct bpf_map *map, void *array);
