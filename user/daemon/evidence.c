#include "daemon/evidence.h"

#include <fcntl.h>

#include "base/json.h"
#include "brake/stack_frames.h"
#include "daemon/container_names.h"

static void evidence_read_command(struct evidence_request *request, int proc_fd)
{
	AUTO_FREE char *name = text_format("%d/cmdline", request->pid);
	AUTO_CLOSE int fd = name ? openat(proc_fd, name, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t size = read(fd, request->command.text, sizeof(request->command.text));

	request->command.size = (uint32_t)MAX(size, 0);
}

/* A program that sets its title pads its arguments with NULs. */
static json_t *evidence_command_json(struct hw_command *command)
{
	size_t size = MIN(command->size, sizeof(command->text) - 1);

	while (size && !command->text[size - 1])
		size--;
	for (size_t i = 0; i < size; i++)
		command->text[i] = (char)(command->text[i] ?: ' ');
	command->text[size] = '\0';
	return json_text(command->text);
}

void evidence_gather(struct evidence_request *request, int proc_fd, int channel_fd)
{
	pid_t thread = request->thread.thread;
	int sample_fd = -1;
	json_t *victim;

	stack_sample_set_deadline();
	if (request->pid)
		evidence_read_command(request, proc_fd);
	if (thread) {
		AUTO_CLOSE int memory_fd = stack_sample_open_memory(proc_fd, thread);

		sample_fd = stack_sample_take(proc_fd, memory_fd, &request->thread);
	}
	dprintf(channel_fd, "\n");

	victim = json_pack("{so}", "command", evidence_command_json(&request->command));
	container_names_add("", request->cgroup, victim);
	json_dumpfd(victim, channel_fd, JSON_COMPACT);
	dprintf(channel_fd, "\n");
	stack_sample_unwind(sample_fd, channel_fd);
}

json_t *evidence_read(int channel_fd)
{
	AUTO_FREE char *text = channel_fd < 0 ? NULL : stack_sample_read(channel_fd);
	json_t *victim = json_pack("{sn sn sn sn so}", "command", "container", "pod", "namespace",
				   "stack", stack_frames_json(text));
	json_auto_t *found = json_loads(text ?: "", JSON_DISABLE_EOF_CHECK, NULL);

	json_object_update(victim, found);
	return victim;
}
