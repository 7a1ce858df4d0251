#include "host/bpf_loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "host/bpf_refusal.h"

__attribute__((format(printf, 2, 0))) static int
bpf_loader_print(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level != LIBBPF_WARN || geteuid() || !log_wants(LOG_LEVEL_VERBOSE))
		return 0;

	return vfprintf(stderr, format, arguments);
}

/* One missing tracepoint would fail the whole load. */
static void bpf_loader_drop_unsupported(struct bpf_object *object, const char *const *optional)
{
	struct btf *kernel = btf__load_vmlinux_btf();

	for (; kernel && *optional; optional++) {
		struct bpf_program *program = bpf_object__find_program_by_name(object, *optional);
		const char *tracepoint = basename(bpf_program__section_name(program));
		char type[80];

		snprintf(type, sizeof(type), "btf_trace_%s", tracepoint);
		if (btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0)
			continue;

		bpf_program__set_autoload(program, false);
		log_line(LOG_LEVEL_VERBOSE, "this kernel has no %s tracepoint", tracepoint);
	}
	btf__free(kernel);
}

static int bpf_loader_try(const struct bpf_loader *loader, const struct bpf_host_settings *settings,
			  bool checks_tracepoints)
{
	struct bpf_object *object;

	libbpf_set_print(checks_tracepoints ? bpf_loader_print : NULL);
	object = loader->open(loader->context, settings);
	if (!object)
		return last_error();

	if (checks_tracepoints)
		bpf_loader_drop_unsupported(object, loader->optional_programs);
	return bpf_object__load(object);
}

int bpf_loader_load(const struct bpf_loader *loader)
{
	struct bpf_host_settings settings = { .page_shift = (uint32_t)__builtin_ctz(
						      (unsigned int)getpagesize()) };
	struct stat namespace;
	int err;

	if (bpf_refusal_forbids_trying())
		return -EPERM;
	if (fstatat(loader->proc_fd, "self/ns/pid", &namespace, 0))
		return last_error();

	/*
	 * Checking the tracepoints parses the kernel's BTF a second time, which adds a third to the
	 * start-up. So it is done only after a plain load has failed. With privilege, that can be
	 * EPERM too: libbpf searches the modules for a missing tracepoint, which needs
	 * CAP_SYS_ADMIN.
	 */
	settings.pid_namespace_inode = namespace.st_ino;
	err = bpf_loader_try(loader, &settings, false);
	return err && (err != -EPERM || !bpf_refusal_is_for_credentials()) ?
		       bpf_loader_try(loader, &settings, true) :
		       err;
}

static int bpf_loader_create_map(struct bpf_map *map, int btf_fd)
{
	const struct bpf_map_create_opts options = {
		.sz = sizeof(options),
		.btf_fd = bpf_map__btf_value_type_id(map) ? (uint32_t)btf_fd : 0,
		.btf_key_type_id = bpf_map__btf_key_type_id(map),
		.btf_value_type_id = bpf_map__btf_value_type_id(map),
		.map_flags = bpf_map__map_flags(map),
	};
	AUTO_CLOSE int fd =
		bpf_map_create(bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map),
			       bpf_map__value_size(map), bpf_map__max_entries(map), &options);

	return MIN(fd, 0) ?: bpf_map__reuse_fd(map, fd);
}

int bpf_loader_create_maps(const struct bpf_object *object, const char *const *names)
{
	struct btf *types = bpf_object__btf(object);
	int err;

	libbpf_set_print(NULL);
	for (err = btf__load_into_kernel(types); !err && *names; names++)
		err = bpf_loader_create_map(bpf_object__find_map_by_name(object, *names),
					    btf__fd(types));
	return err;
}

int bpf_loader_reuse_maps(const struct bpf_object *object, const struct bpf_object *owner,
			  const char *const *names)
{
	int err = 0;

	for (; !err && *names; names++)
		err = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, *names),
					bpf_object__find_map_fd_by_name(owner, *names));
	return err;
}

void bpf_loader_hold_back(const struct bpf_object *object, const char *const *names)
{
	for (; *names; names++)
		bpf_program__set_autoattach(bpf_object__find_program_by_name(object, *names),
					    false);
}

/* The skeleton owns the link. */
static int bpf_loader_set_link(const struct bpf_prog_skeleton *entry, bool attached)
{
	if (!attached)
		bpf_link__destroy(TAKE(*entry->link));
	if (!attached || *entry->link || !bpf_program__autoload(*entry->prog))
		return 0;

	*entry->link = bpf_program__attach(*entry->prog);
	return *entry->link ? 0 : last_error();
}

int bpf_loader_set_attached(const struct bpf_object_skeleton *skeleton, const char *const *names,
			    bool attached)
{
	int err = 0;

	for (; !err && *names; names++) {
		for (int i = 0; i < skeleton->prog_cnt; i++) {
			if (!strcmp(skeleton->progs[i].name, *names))
				err = bpf_loader_set_link(&skeleton->progs[i], attached);
		}
	}
	return err;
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
