#include "brake/stack_sample.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/install.h"
#include "host/mapping.h"

/* For each of the child's two steps. */
#define DEADLINE_S 10

/* libdw takes a few MiB. The files that it maps do not count toward this. */
#define UNWINDER_MAX_BYTES (64 * MIB)

#ifdef __aarch64__
#define STACK_POINTER(registers) ((registers).sp)
#else
#define STACK_POINTER(registers) ((registers).rsp)
#endif

/* On x86-64 a function that calls no other may keep this much below the stack pointer. */
#define RED_ZONE_BYTES 128

/* The child of a sampler has these descriptors, and no others. */
enum {
	FD_CHANNEL = STDERR_FILENO + 1,
	FD_MEMORY,
	FD_PROC,
	FD_END
};

int stack_sample_open_memory(int proc_fd, pid_t thread)
{
	char name[32];

	snprintf(name, sizeof(name), "%d/mem", thread);
	return openat(proc_fd, name, O_RDONLY | O_CLOEXEC);
}

void stack_sample_set_deadline(void)
{
	sigset_t alarm_only;

	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
	alarm(DEADLINE_S);
}

static bool stack_sample_any_is_in(const void *words, size_t size, const struct mapping *mapping)
{
	for (const uint64_t *word = words; size >= sizeof(*word); word++, size -= sizeof(*word)) {
		if (*word >= mapping->start && *word < mapping->end)
			return true;
	}
	return false;
}

/* The process can put anything at a path. So it is opened only if it is still the mapped file. */
static int stack_sample_open_if_mapped(int proc_fd, const char *path, const struct mapping *mapping)
{
	AUTO_CLOSE int path_fd = path ? openat(proc_fd, path, O_PATH | O_CLOEXEC) : -1;
	struct stat file;
	char name[32];

	if (path_fd < 0 || fstat(path_fd, &file) || !S_ISREG(file.st_mode) ||
	    file.st_ino != mapping->inode)
		return -1;

	snprintf(name, sizeof(name), "self/fd/%d", path_fd);
	return openat(proc_fd, name, O_RDONLY);
}

/*
 * The path is from the root of the process's container, or under chroot from ours. A program that
 * has been replaced has no path any more.
 */
static int stack_sample_open_module(int proc_fd, pid_t thread, const struct mapping *mapping)
{
	AUTO_FREE char *inside = text_format("%d/root%s", thread, mapping->path);
	AUTO_FREE char *program = text_format("%d/exe", thread);
	const char *paths[] = { inside, mapping->path, program };
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(paths); i++)
		fd = stack_sample_open_if_mapped(proc_fd, paths[i], mapping);
	return fd;
}

/* Only a file whose code a register or a word of the stack points to can have a frame. */
static void stack_sample_add_modules(int proc_fd, pid_t thread, struct stack_sample *sample)
{
	AUTO_FCLOSE FILE *maps = mapping_open(proc_fd, thread, "maps");
	struct mapping mapping, first = { 0 };
	char line[PATH_MAX + 128];

	while (maps && sample->module_count < STACK_MAX_MODULES &&
	       fgets(line, sizeof(line), maps) && mapping_parse(line, &mapping)) {
		struct stack_module *module = &sample->modules[sample->module_count];

		if (mapping.inode && mapping.inode != first.inode && !mapping.offset)
			first = mapping;
		if (!mapping.is_executable || !mapping.inode || mapping.inode != first.inode ||
		    (!stack_sample_any_is_in(&sample->registers, sizeof(sample->registers),
					     &mapping) &&
		     !stack_sample_any_is_in(sample->words, sample->size, &mapping)))
			continue;

		module->base = first.start;
		module->fd = stack_sample_open_module(proc_fd, thread, &mapping);
		snprintf(module->name, sizeof(module->name), "%s", basename(mapping.path));
		sample->module_count += module->fd >= 0;
		first.inode = 0;
	}
}

int stack_sample_take(int proc_fd, int memory_fd, const struct parked_registers *thread)
{
	AUTO_CLOSE int fd = memfd_create("stack", MFD_CLOEXEC);
	struct stack_sample *sample =
		fd < 0 || ftruncate(fd, sizeof(*sample)) ?
			MAP_FAILED :
			mmap(NULL, sizeof(*sample), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ssize_t size;

	if (sample == MAP_FAILED)
		return last_error();

	/* The read ends where the stack does. */
	sample->registers = thread->registers;
	sample->address = (STACK_POINTER(sample->registers) - RED_ZONE_BYTES) & ~UINT64_C(7);
	size = pread(memory_fd, sample->words, sizeof(sample->words), (off_t)sample->address);
	sample->size = (uint64_t)MAX(size, 0);
	stack_sample_add_modules(proc_fd, thread->thread, sample);
	munmap(sample, sizeof(*sample));
	return fd_take(&fd);
}

/* With no DEBUGINFOD_URLS in its environment, libdw asks no server for symbols. */
void stack_sample_unwind(int sample_fd, int channel_fd)
{
	const struct rlimit data = { UNWINDER_MAX_BYTES, UNWINDER_MAX_BYTES };
	char *folder = sample_fd < 0 ? NULL : install_find_folder(STACK_PROGRAM);
	char *program = folder ? text_format("%s/" STACK_PROGRAM, folder) : NULL;
	char byte;

	alarm(0);
	if (!program || TEMP_FAILURE_RETRY(read(channel_fd, &byte, 1)) ||
	    dup2(sample_fd, STDIN_FILENO) < 0 || dup2(channel_fd, STDOUT_FILENO) < 0)
		_exit(0);

	alarm(DEADLINE_S);
	setrlimit(RLIMIT_DATA, &data);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	execve(program, (char *[]){ program, NULL }, (char *[]){ NULL });
	_exit(0);
}

void stack_sample_await(int channel_fd, struct patience *patience, pid_t victim)
{
	const struct timespec step = { .tv_nsec = PATIENCE_STEP_NS };
	struct pollfd channel = { .fd = channel_fd, .events = POLLIN };

	while (patience_lasts(patience, victim) && !ppoll(&channel, 1, &step, NULL))
		;
}

char *stack_sample_read(int channel_fd)
{
	const struct timeval patience = { .tv_sec = 2L * DEADLINE_S };
	char *text = NULL, part[4 * KIB];
	size_t size;
	FILE *out = open_memstream(&text, &size);
	ssize_t count;

	if (!out)
		return NULL;

	setsockopt(channel_fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	shutdown(channel_fd, SHUT_WR);
	while ((count = TEMP_FAILURE_RETRY(read(channel_fd, part, sizeof(part)))) > 0)
		fwrite(part, 1, (size_t)count, out);
	return text_close(out, &text);
}

static void stack_sampler_run(const struct parked_registers *thread, int *fds)
{
	int sample_fd;

	file_keep_only(fds, FD_END);
	stack_sample_set_deadline();
	sample_fd = stack_sample_take(FD_PROC, FD_MEMORY, thread);
	send(FD_CHANNEL, "\n", 1, MSG_NOSIGNAL);
	stack_sample_unwind(sample_fd, FD_CHANNEL);
}

void stack_sampler_start(struct stack_sampler *sampler, struct parking *parking, int proc_fd,
			 uint32_t group)
{
	struct patience patience = { .proc_fd = proc_fd, .until_ns = clock_now_ns() + PATIENCE_NS };
	struct parked_registers thread = parking_read_registers(
		parking, (struct parking_target){ .group = group }, &patience);
	AUTO_CLOSE int memory_fd =
		thread.thread ? stack_sample_open_memory(proc_fd, thread.thread) : -1;
	int ends[2];
	pid_t child;

	if (sampler->child || memory_fd < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return;

	child = fork();
	if (!child)
		stack_sampler_run(&thread, (int[FD_END]){ [FD_CHANNEL] = ends[1],
							  [FD_MEMORY] = memory_fd,
							  [FD_PROC] = proc_fd });
	close(ends[1]);
	if (child < 0) {
		close(ends[0]);
		return;
	}

	*sampler = (struct stack_sampler){ child, ends[0] };
	stack_sample_await(sampler->channel_fd, &patience, thread.thread);
}

char *stack_sampler_finish(struct stack_sampler *sampler)
{
	char *frames = sampler->child ? stack_sample_read(sampler->channel_fd) : NULL;

	stack_sampler_cancel(sampler);
	return frames;
}

void stack_sampler_cancel(struct stack_sampler *sampler)
{
	if (!sampler->child)
		return;

	kill(sampler->child, SIGKILL);
	waitpid(sampler->child, NULL, 0);
	close(sampler->channel_fd);
	*sampler = (struct stack_sampler){ 0 };
}
