/* What the runner's BPF programs and the daemon's both need from libbpf. */
#pragma once

#include <bpf/libbpf.h>

#include "base/util.h"

/* With --verbose, libbpf and the verifier say why a load has failed. */
void bpf_loader_route_messages(void);

/* One missing hook would fail the whole load, so these are left out where the kernel lacks them. */
void bpf_loader_drop_missing_hooks(struct bpf_program *const *optional, size_t count);

/* Maps an array into this process, and not into its children. NULL with errno set. */
void *bpf_loader_map_array(const struct bpf_map *map);
void bpf_loader_unmap_array(const struct bpf_map *map, void *array);

/* Why a load has failed, in words. */
const char *bpf_loader_explain_failure(int err);
