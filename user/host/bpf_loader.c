#include "host/bpf_loader.h"

#include <bpf/btf.h>
#include <sys/mman.h>

#include "base/log.h"

__attribute__((format(printf, 2, 0))) static int
bpf_loader_print(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || geteuid() || !log_wants(LOG_LEVEL_VERBOSE))
		return 0;

	return vfprintf(stderr, format, arguments);
}

void bpf_loader_route_messages(void)
{
	libbpf_set_print(bpf_loader_print);
}

void bpf_loader_drop_missing_hooks(struct bpf_program *const *optional, size_t count)
{
	struct btf *kernel = btf__load_vmlinux_btf();

	for (size_t i = 0; kernel && i < count; i++) {
		const char *hook = basename(bpf_program__section_name(optional[i]));
		char type[80];

		snprintf(type, sizeof(type), "btf_trace_%s", hook);
		if (btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0)
			continue;

		bpf_program__set_autoload(optional[i], false);
		log_line(LOG_LEVEL_VERBOSE, "this kernel has no %s tracepoint", hook);
	}
	btf__free(kernel);
}

static size_t bpf_loader_array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

void *bpf_loader_map_array(const struct bpf_map *map)
{
	void *array = mmap(NULL, bpf_loader_array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(map), 0);

	if (array == MAP_FAILED)
		return NULL;

	madvise(array, bpf_loader_array_bytes(map), MADV_DONTFORK);
	return array;
}

void bpf_loader_unmap_array(const struct bpf_map *map, void *array)
{
	if (array)
		munmap(array, bpf_loader_array_bytes(map));
}

const char *bpf_loader_explain_failure(int err)
{
	if (err == -EPERM)
		return "loading BPF needs root";
	if (err == -ESRCH)
		return "this kernel has no BTF";
	return "this kernel rejects the BPF programs";
}
