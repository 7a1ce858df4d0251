#include "host/exec_image.h"

#include <elf.h>
#include <envz.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_AUXILIARY_ENTRIES 64

static int exec_image_read_strings(int process_fd, const char *name, struct strings *strings)
{
	AUTO_FCLOSE FILE *file = file_open_stream(process_fd, name);
	AUTO_FREE char *string = NULL;
	size_t size = 0;
	int err = file ? 0 : last_error();

	while (!err && getdelim(&string, &size, '\0', file) > 0)
		err = strings_add(strings, string);
	return err ?: ferror(file) ? -EIO : 0;
}

static ssize_t exec_image_peek(pid_t pid, uint64_t address, void *into, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec local = { into, size }, remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0);
}

/* The stack holds argc, a pointer for each string with a NULL after each list, and then auxv. */
static bool exec_image_counts_match(const struct process *process, const struct exec_image *image,
				    const Elf64_auxv_t *first)
{
	uint64_t stack = process->stack_address, argc = 0;
	size_t words = strings_count(&image->arguments) + strings_count(&image->environment) + 3;
	Elf64_auxv_t found = { 0 };

	exec_image_peek(process->pid, stack, &argc, sizeof(argc));
	exec_image_peek(process->pid, stack + words * sizeof(argc), &found, sizeof(found));
	return argc && argc == strings_count(&image->arguments) && found.a_type == first->a_type &&
	       found.a_un.a_val == first->a_un.a_val;
}

static uint64_t exec_image_auxiliary(const Elf64_auxv_t *entry, uint64_t type)
{
	while (entry->a_type && entry->a_type != type)
		entry++;
	return entry->a_un.a_val;
}

int exec_image_read(int process_fd, const struct process *process, struct exec_image *image)
{
	Elf64_auxv_t auxiliary[MAX_AUXILIARY_ENTRIES + 1] = { 0 };
	int err;

	*image = (struct exec_image){ 0 };
	err = file_read(process_fd, "auxv", (char *)auxiliary,
			MAX_AUXILIARY_ENTRIES * sizeof(*auxiliary));
	err = err ?: exec_image_read_strings(process_fd, "cmdline", &image->arguments);
	err = err ?: exec_image_read_strings(process_fd, "environ", &image->environment);
	if (err)
		return err;
	if (!exec_image_counts_match(process, image, auxiliary))
		return -ESTALE;

	image->uid = exec_image_auxiliary(auxiliary, AT_UID);
	image->euid = exec_image_auxiliary(auxiliary, AT_EUID);
	image->gid = exec_image_auxiliary(auxiliary, AT_GID);
	image->egid = exec_image_auxiliary(auxiliary, AT_EGID);
	image->is_secure = exec_image_auxiliary(auxiliary, AT_SECURE);
	image->vdso_address = exec_image_auxiliary(auxiliary, AT_SYSINFO_EHDR);

	/* The path is the last thing on the stack, so this read is a short one. */
	return exec_image_peek(process->pid, exec_image_auxiliary(auxiliary, AT_EXECFN),
			       image->path, sizeof(image->path) - 1) > 0 ?
		       0 :
		       last_error();
}

void exec_image_free(struct exec_image *image)
{
	strings_free(&image->arguments);
	strings_free(&image->environment);
}

const char *exec_image_variable(const struct exec_image *image, const char *name)
{
	return envz_get(image->environment.argz, image->environment.size, name);
}

/* /proc shows the folder and the root by their paths in our own root, or in their namespace's. */
static char *exec_image_absolute(int process_fd, const char *path)
{
	char root[PATH_MAX] = "", folder[PATH_MAX] = "";

	if (*path == '/')
		return strdup(path);
	if (readlinkat(process_fd, "root", root, sizeof(root) - 1) < 0 ||
	    readlinkat(process_fd, "cwd", folder, sizeof(folder) - 1) < 0 ||
	    !text_starts_with(folder, root))
		return NULL;

	return text_format("%s/%s", folder + strlen(root), path);
}

int exec_image_open_path(int process_fd, const char *path, int flags)
{
	const struct open_how how = { .flags = (unsigned int)(flags | O_CLOEXEC),
				      .resolve = RESOLVE_IN_ROOT };
	AUTO_CLOSE int root_fd = openat(process_fd, "root", O_PATH | O_CLOEXEC);
	AUTO_FREE char *absolute = exec_image_absolute(process_fd, path);
	long fd;

	if (root_fd < 0 || !absolute)
		return -EACCES;

	/* A rename anywhere on the host makes the kernel give up on a path with "..". */
	do
		fd = syscall(__NR_openat2, root_fd, absolute, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN);
	return fd < 0 ? last_error() : (int)fd;
}

int exec_image_stat_path(int process_fd, const char *path, struct stat *file)
{
	AUTO_CLOSE int fd = exec_image_open_path(process_fd, path, O_PATH);

	return fd < 0 ? fd : fstat(fd, file) ? last_error() : 0;
}
