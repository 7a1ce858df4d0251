/*
 * Does what the words of $DEEDS say, creates ./ready, waits for ./answered, and prints the state
 * that it was started in. Each start adds a folder start.N. It ignores its arguments, so a test can
 * give it a compiler's name and command line.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static int folder_fd;

static void do_nothing(__attribute__((unused)) int signal)
{
}

static void *sleep_for_ever(void *nothing)
{
	while (pause())
		;
	return nothing;
}

static void *read_one_byte(void *fd)
{
	char byte;

	return read((int)(long)fd, &byte, 1) == 1 ? sleep_for_ever(NULL) : NULL;
}

static void await(const char *name)
{
	while (faccessat(folder_fd, name, F_OK, 0))
		usleep(1000);
}

static int forbid_exec(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
}

static int start_child(void)
{
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_NAME, "child");
		execlp("sh", "sh", "-c", "until test -e answered; do sleep 0.01; done", NULL);
		_exit(1);
	}
	return child < 0;
}

/* Like rustc, it reads in a second thread too, and takes a token from descriptor 8 in a third. */
static int take_token(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, read_one_byte,
			   (void *)(long)open("/dev/zero", O_CLOEXEC)) ||
	    pthread_create(&thread, NULL, read_one_byte, (void *)8L))
		return 1;

	return usleep(200000);
}

/* Returns nonzero on failure. */
static int do_deed(const char *deed, char **argv)
{
	const char *file = strchr(deed, '=') ? strchr(deed, '=') + 1 : "";
	pthread_t thread;
	sigset_t all;
	char byte;

#define DEED(name, ...)                         \
	if (!strncmp(deed, name, strlen(name))) \
	return (__VA_ARGS__)

	DEED("retitle", !memset(argv[0], 0, (size_t)(argv[1] - argv[0]) + 1));
	DEED("split-variable", !strtok(getenv("PATH"), ":"));
	DEED("setenv", setenv("CHANGED", "1", 1) || unsetenv("KEPT"));
	DEED("chdir", chdir("/"));
	DEED("open=", open(file, O_WRONLY | O_CREAT, 0666) < 0);
	DEED("temporary", mkstemps((char[]){ "out-01XXXXXX.o.tmp" }, 6) < 0);
	DEED("append=", write(open(file, O_WRONLY | O_CREAT | O_APPEND, 0666), "x", 1) != 1);
	DEED("touch=", close(creat(file, 0666)));
	DEED("replace=", unlink(argv[0]) || link(file, argv[0]));
	DEED("chmod", chmod(argv[0], 0644));
	DEED("block", sigfillset(&all) || sigprocmask(SIG_BLOCK, &all, NULL));
	DEED("raise", kill(getpid(), SIGUSR1));
	DEED("alarm", signal(SIGALRM, do_nothing) == SIG_ERR || alarm(1000));
	DEED("thread", pthread_create(&thread, NULL, sleep_for_ever, NULL));
	DEED("child", start_child());
	DEED("seccomp", forbid_exec());
	DEED("setuid", setuid(NOBODY));
	DEED("socket", socket(AF_UNIX, SOCK_STREAM, 0) < 0);
	DEED("read", read(STDIN_FILENO, &byte, 1) != 1);
	DEED("print", write(STDOUT_FILENO, "result\n", 7) != 7);
	DEED("warn", write(STDERR_FILENO, "warning\n", 8) != 8);
	DEED("hide-jobserver", fcntl(8, F_SETFD, FD_CLOEXEC) || fcntl(9, F_SETFD, FD_CLOEXEC));
	DEED("token", take_token());
	return 1;
}

static char *describe_start(char **argv)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	sigset_t mask;

	sigprocmask(SIG_BLOCK, NULL, &mask);
	fprintf(stream, "blocked %d, kept %s, changed %s, descriptors", sigismember(&mask, SIGTERM),
		getenv("KEPT") ?: "-", getenv("CHANGED") ?: "-");
	for (int fd = 0; fd < 64; fd++) {
		if (fcntl(fd, F_GETFD) >= 0)
			fprintf(stream, " %d", fd);
	}
	while (*argv)
		fprintf(stream, " <%s>", *argv++);
	fclose(stream);
	return text;
}

int main(__attribute__((unused)) int argc, char **argv)
{
	char *start = describe_start(argv), *deeds = strdup(getenv("DEEDS") ?: "");

	folder_fd = open(".", O_PATH | O_CLOEXEC);
	if (mkdir("start.1", 0777))
		mkdir("start.2", 0777);
	for (const char *deed; (deed = strsep(&deeds, " ")) && *deed;) {
		if (do_deed(deed, argv))
			return 3;
	}

	mknodat(folder_fd, "ready", S_IFREG | 0666, 0);
	await("answered");
	while (wait(NULL) > 0)
		;
	puts(start);
	return 0;
}
