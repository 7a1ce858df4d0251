#include "build/client/private_input.h"

#include <fcntl.h>
#include <sys/stat.h>

bool private_input_open(struct private_input *input)
{
	int flags = fcntl(STDIN_FILENO, F_GETFL);
	AUTO_CLOSE int own_fd = -1;
	struct stat file;

	*input = (struct private_input){ .shared_fd = -1,
					 .start = lseek(STDIN_FILENO, 0, SEEK_CUR) };
	if (fstat(STDIN_FILENO, &file) || !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)))
		return true;

	own_fd = open("/proc/self/fd/0", (flags & (O_ACCMODE | O_APPEND)) | O_CLOEXEC);
	input->shared_fd = own_fd < 0 ? -1 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	return input->shared_fd >= 0 && dup2(own_fd, STDIN_FILENO) >= 0;
}

void private_input_rewind(const struct private_input *input)
{
	if (input->shared_fd >= 0)
		lseek(STDIN_FILENO, input->start, SEEK_SET);
}

int private_input_commit(const struct private_input *input)
{
	off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);

	if (input->shared_fd < 0 || offset == input->start)
		return 0;
	if (lseek(input->shared_fd, 0, SEEK_CUR) != input->start)
		return -EBUSY;

	return lseek(input->shared_fd, offset, SEEK_SET) < 0 ? last_error() : 0;
}

void private_input_close(struct private_input *input)
{
	if (input->shared_fd >= 0)
		dup2(input->shared_fd, STDIN_FILENO);
	fd_close(&input->shared_fd);
}
