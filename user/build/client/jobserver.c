#include "build/client/jobserver.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Nothing shows that a reader waits on a pipe. So a token is offered briefly, at intervals. */
#define OFFER_NS MS_NS
#define INTERVAL_NS (20 * MS_NS)

#define FIFO_PREFIX "fifo:"

static const char *const variables[] = { "CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS" };

void jobserver_init(struct jobserver *jobserver)
{
	*jobserver = (struct jobserver){
		.real_fd = -1, .own_fds = { -1, -1 }, .take_back_fd = -1, .named_fds = { -1, -1 }
	};
}

/* The value of the last --jobserver-auth or --jobserver-fds, in the first variable that has one. */
static char *jobserver_find_name(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *at = getenv(variables[i]), *value = NULL;

		for (; at && (at = strstr(at, "--jobserver-")); at++) {
			if (text_starts_with(at, "--jobserver-auth=") ||
			    text_starts_with(at, "--jobserver-fds="))
				value = strchr(at, '=') + 1;
		}
		if (value)
			return strndup(value, strcspn(value, " "));
	}
	return NULL;
}

/* Opening a pipe again gives a descriptor whose O_NONBLOCK no other process shares. */
static int jobserver_reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

/* make closes the descriptors for a recipe that is not marked with +, but still names them. */
static int jobserver_open_named_fds(struct jobserver *jobserver)
{
	int *fds = jobserver->named_fds;
	struct stat ends[2];
	char *rest;

	fds[0] = (int)strtol(jobserver->named, &rest, 10);
	fds[1] = *rest == ',' ? (int)strtol(rest + 1, NULL, 10) : -1;
	if (fstat(fds[0], &ends[0]) || fstat(fds[1], &ends[1]) || !S_ISFIFO(ends[0].st_mode) ||
	    ends[0].st_ino != ends[1].st_ino || fcntl(fds[0], F_GETFD) == FD_CLOEXEC)
		return -1;

	return jobserver_reopen(fds[0]);
}

void jobserver_open(struct jobserver *jobserver)
{
	jobserver->named = jobserver_find_name();
	if (!jobserver->named)
		return;

	if (text_starts_with(jobserver->named, FIFO_PREFIX))
		jobserver->real_fd = open(jobserver->named + strlen(FIFO_PREFIX),
					  O_RDWR | O_NONBLOCK | O_CLOEXEC);
	else
		jobserver->real_fd = jobserver_open_named_fds(jobserver);

	if (jobserver->real_fd >= 0 && !pipe2(jobserver->own_fds, O_CLOEXEC))
		jobserver->take_back_fd = jobserver_reopen(jobserver->own_fds[0]);
	if (jobserver->take_back_fd < 0)
		fd_close(&jobserver->real_fd);
	jobserver->due_ns = clock_now_ns() + INTERVAL_NS;
}

static void jobserver_rename_fifo(const struct jobserver *jobserver, const char *variable,
				  pid_t client)
{
	const char *flags = getenv(variable);
	const char *at = flags ? strstr(flags, jobserver->named) : NULL;
	AUTO_FREE char *changed =
		at ? text_format("%.*s" FIFO_PREFIX "/proc/%d/fd/%d%s", (int)(at - flags), flags,
				 client, jobserver->own_fds[0], at + strlen(jobserver->named)) :
		     NULL;

	if (changed)
		setenv(variable, changed, true);
}

void jobserver_redirect(const struct jobserver *jobserver, pid_t client)
{
	if (jobserver->real_fd < 0)
		return;

	if (jobserver->named_fds[0] >= 0) {
		dup2(jobserver->own_fds[0], jobserver->named_fds[0]);
		dup2(jobserver->own_fds[1], jobserver->named_fds[1]);
		return;
	}

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		jobserver_rename_fifo(jobserver, variables[i], client);
}

static void jobserver_return(struct jobserver *jobserver, size_t count)
{
	jobserver->borrowed -= count;
	file_write_all(jobserver->real_fd, jobserver->tokens + jobserver->borrowed, count);
}

/* Returns whether any token lay unused in the attempt's pipe. */
static bool jobserver_take_back(struct jobserver *jobserver)
{
	char unused[JOBSERVER_MAX_TOKENS];
	ssize_t count = jobserver->borrowed ?
				read(jobserver->take_back_fd, unused, jobserver->borrowed) :
				0;

	jobserver_return(jobserver, (size_t)MAX(count, 0));
	return count > 0;
}

static bool jobserver_offer(struct jobserver *jobserver)
{
	char *token = jobserver->tokens + jobserver->borrowed;

	if (jobserver->borrowed == JOBSERVER_MAX_TOKENS || read(jobserver->real_fd, token, 1) != 1)
		return false;

	jobserver->borrowed++;
	return !file_write_all(jobserver->own_fds[1], token, 1);
}

int jobserver_serve(struct jobserver *jobserver)
{
	uint64_t now_ns = clock_now_ns();

	if (jobserver->real_fd < 0)
		return -1;

	if (now_ns >= jobserver->due_ns) {
		bool has_offered = !jobserver_take_back(jobserver) && jobserver_offer(jobserver);

		jobserver->due_ns = now_ns + (has_offered ? OFFER_NS : INTERVAL_NS);
	}
	return (int)howmany(jobserver->due_ns - now_ns, MS_NS);
}

void jobserver_close(struct jobserver *jobserver)
{
	if (jobserver->real_fd >= 0)
		jobserver_return(jobserver, jobserver->borrowed);
	fd_close(&jobserver->real_fd);
	fd_close(&jobserver->own_fds[0]);
	fd_close(&jobserver->own_fds[1]);
	fd_close(&jobserver->take_back_fd);
	free(TAKE(jobserver->named));
}
