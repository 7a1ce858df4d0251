#include "brake/rewind_exec.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/text.h"
#include "brake/forced_call.h"

#define CALL(forced, number, ...) \
	forced_call_make(forced, number, (uint64_t[FORCED_CALL_ARGUMENTS]){ __VA_ARGS__ })

/* A new mapping in the process. It holds argv, envp, their strings and the path, in that order. */
struct scratch {
	uint64_t address;
	size_t pointer_bytes, bytes;
};

static struct iovec rewind_exec_remote(uint64_t address, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	return (struct iovec){ (void *)address, size };
}

static uint64_t *rewind_exec_point_at(const struct strings *strings, uint64_t address,
				      uint64_t *pointers)
{
	for_each_string(string, strings)
		*pointers++ = address + (uint64_t)(string - strings->argz);
	*pointers++ = 0;
	return pointers;
}

static int rewind_exec_fill(pid_t pid, const struct exec_image *image,
			    const struct scratch *scratch)
{
	AUTO_FREE uint64_t *pointers = malloc(scratch->pointer_bytes);
	const struct iovec remote = rewind_exec_remote(scratch->address, scratch->bytes);
	const struct iovec parts[] = { { pointers, scratch->pointer_bytes },
				       { image->arguments.argz, image->arguments.size },
				       { image->environment.argz, image->environment.size },
				       { (char *)image->path, strlen(image->path) + 1 } };
	uint64_t strings = scratch->address + scratch->pointer_bytes;

	if (!pointers)
		return -ENOMEM;

	rewind_exec_point_at(&image->environment, strings + image->arguments.size,
			     rewind_exec_point_at(&image->arguments, strings, pointers));
	return process_vm_writev(pid, parts, ARRAY_SIZE(parts), &remote, 1, 0) ==
			       (ssize_t)scratch->bytes ?
		       0 :
		       -EFAULT;
}

static int rewind_exec_check_timers(struct forced_call *forced, uint64_t address)
{
	for (uint64_t which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
		struct itimerval timer;
		const struct iovec remote = rewind_exec_remote(address, sizeof(timer));

		if (CALL(forced, SYS_getitimer, which, address) ||
		    process_vm_readv(forced->pid, &(struct iovec){ &timer, sizeof(timer) }, 1,
				     &remote, 1, 0) < 0 ||
		    timerisset(&timer.it_value))
			return -ETIME;
	}
	return 0;
}

static void rewind_exec_change_descriptors(struct forced_call *forced,
					   const struct rewind_plan *plan, bool is_undoing)
{
	for (size_t i = 0; i < plan->change_count; i++)
		CALL(forced, SYS_fcntl, (uint64_t)plan->changes[i].number, F_SETFD,
		     plan->changes[i].closes_on_exec != is_undoing ? FD_CLOEXEC : 0);
}

static int rewind_exec_from(struct forced_call *forced, const struct rewind_plan *plan,
			    const struct scratch *scratch)
{
	const struct exec_image *image = &plan->image;
	size_t argv_bytes = (strings_count(&image->arguments) + 1) * sizeof(uint64_t);
	int err = plan->kind ? 0 : rewind_exec_check_timers(forced, scratch->address);

	err = err ?: rewind_exec_fill(forced->pid, image, scratch);
	if (err)
		return err;

	rewind_exec_change_descriptors(forced, plan, false);
	err = forced_call_exec(forced, scratch->address + scratch->bytes - strlen(image->path) - 1,
			       scratch->address, scratch->address + argv_bytes);
	if (err)
		rewind_exec_change_descriptors(forced, plan, true);
	return err;
}

/* /proc gives these paths with the process's root before them, if that is a mere chroot. */
static void rewind_exec_remove_leftovers(const struct rewind_plan *plan)
{
	char root[PATH_MAX] = "";

	if (readlinkat(plan->process_fd, "root", root, sizeof(root) - 1) < 0)
		return;

	for_each_string(path, &plan->leftovers) {
		AUTO_FREE char *folder = text_starts_with(path, root) ?
						 file_folder(path + (root[1] ? strlen(root) : 0)) :
						 NULL;
		AUTO_CLOSE int fd =
			folder ? exec_image_open_path(plan->process_fd, folder, O_PATH) : -1;

		unlinkat(fd, basename(path), 0);
	}
}

int rewind_exec(const struct rewind_plan *plan)
{
	const struct exec_image *image = &plan->image;
	size_t pointers = strings_count(&image->arguments) + strings_count(&image->environment) + 2;
	struct scratch scratch = { .pointer_bytes = pointers * sizeof(uint64_t) };
	struct forced_call forced;
	int err = forced_call_begin(&forced, plan->process.pid, image->vdso_address);
	int64_t mapped;

	if (err)
		return err;

	scratch.bytes = scratch.pointer_bytes + image->arguments.size + image->environment.size +
			strlen(image->path) + 1;
	mapped = CALL(&forced, SYS_mmap, 0, scratch.bytes, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX);
	scratch.address = (uint64_t)mapped;
	err = mapped < 0 ? (int)mapped : rewind_exec_from(&forced, plan, &scratch);
	if (!err) {
		rewind_exec_remove_leftovers(plan);
		return 0;
	}

	if (mapped >= 0)
		CALL(&forced, SYS_munmap, scratch.address, scratch.bytes);
	forced_call_end(&forced);
	return err;
}
