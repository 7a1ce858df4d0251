/*
 * unmapped KIND HOW MIB COMMAND...
 * Fills shmem through mappings, so that it is in no process's RSS afterwards. Then it runs the
 * command as a child, and exits with its status.
 *
 *   KIND  memfd, anonymous, sysv, or a path in tmpfs
 *   HOW   windows: it maps one MiB at a time. A segment is attached and detached instead
 *         workers: it maps all and closes the file, and a new child fills each MiB
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1L << 20)

static char *checked(void *block)
{
	if (block == MAP_FAILED)
		err(99, "cannot map");
	return block;
}

static char *map(int fd, long offset, long bytes)
{
	return checked(mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, offset));
}

static int open_file(const char *kind, long bytes)
{
	int fd = strcmp(kind, "memfd") ? open(kind, O_RDWR | O_CREAT, 0666) :
					 memfd_create("test", 0);

	if (fd < 0 || ftruncate(fd, bytes))
		err(99, "%s", kind);
	return fd;
}

static void fill_by_workers(char *block, long bytes)
{
	for (long at = 0; at < bytes; at += MIB) {
		if (!fork()) {
			memset(block + at, 1, MIB);
			_exit(0);
		}
		wait(NULL);
	}
}

/* One attachment stays, so that the segment can be marked for removal and is never left behind. */
static void fill_segment(long bytes, bool by_workers)
{
	int id = shmget(IPC_PRIVATE, bytes, 0600);
	char *block = checked(shmat(id, NULL, 0));

	shmctl(id, IPC_RMID, NULL);
	if (by_workers)
		fill_by_workers(block, bytes);
	for (long at = 0; !by_workers && at < bytes; at += MIB) {
		block = checked(shmat(id, NULL, 0));
		memset(block + at, 1, MIB);
		shmdt(block);
	}
}

static void fill_file(int fd, long bytes, bool by_workers)
{
	if (by_workers) {
		char *block = map(fd, 0, bytes);

		close(fd);
		fill_by_workers(block, bytes);
	}
	for (long at = 0; !by_workers && at < bytes; at += MIB)
		munmap(memset(map(fd, at, MIB), 1, MIB), MIB);
}

int main(int argc, char **argv)
{
	bool by_workers;
	long bytes;
	int status;

	if (argc < 5)
		errx(99, "usage: unmapped KIND HOW MIB COMMAND...");

	by_workers = !strcmp(argv[2], "workers");
	bytes = strtol(argv[3], NULL, 10) * MIB;
	if (!strcmp(argv[1], "sysv"))
		fill_segment(bytes, by_workers);
	else
		fill_file(strcmp(argv[1], "anonymous") ? open_file(argv[1], bytes) : -1, bytes,
			  by_workers);

	if (!fork()) {
		execvp(argv[4], argv + 4);
		err(99, "%s", argv[4]);
	}
	return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 99;
}
