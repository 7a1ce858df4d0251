/*
 * One sample of a parked thread's stack, which shows where it was taking memory.
 *
 * Reading another process can block, and unwinding parses its files. So a child takes the sample,
 * and speaks to its caller over a stream socket:
 *
 *   1. The child copies the stack and opens the files that it refers to. Then it sends a newline.
 *      The caller waits only briefly for that, and may then stop the process.
 *   2. When memory is no longer short, the caller ends its half of the socket. The child becomes
 *      the program hw-stack, which sends the frames: see stack_frames.h.
 */
#pragma once

#include "brake/parking.h"

#define STACK_PROGRAM "hw-stack"
#define STACK_MAX_MODULES 48
#define STACK_MAX_BYTES (256 * KIB)

/* What hw-stack reads from its stdin. It inherits the modules' descriptors. */
struct stack_sample {
	struct user_regs_struct registers;
	uint64_t module_count;
	struct stack_module {
		uint64_t base; /* where the file's start is mapped */
		int fd;
		char name[100];
	} modules[STACK_MAX_MODULES];
	uint64_t address, size; /* of `words` in the process */
	uint64_t words[STACK_MAX_BYTES / sizeof(uint64_t)];
};

/*
 * Under Yama only an ancestor may open a process's memory, so the caller does that for the child.
 */
int stack_sample_open_memory(int proc_fd, pid_t thread);

/*
 * For the child. The first ends the child if it blocks for long, so call it before any other read
 * of the process. The second returns the descriptor of a struct stack_sample. The last does step 2.
 */
void stack_sample_set_deadline(void);
int stack_sample_take(int proc_fd, int memory_fd, const struct parked_registers *thread);
__attribute__((noreturn)) void stack_sample_unwind(int sample_fd, int channel_fd);

/* For the caller. The second begins step 2, and returns all that the child sends, or NULL. */
void stack_sample_await(int channel_fd, struct patience *patience, pid_t victim);
char *stack_sample_read(int channel_fd);

/* Both halves, for a caller that may fork. All zeros is a sampler that has no child. */
struct stack_sampler {
	pid_t child;
	int channel_fd;
};

/* Samples a thread that has been parked in this group, and returns after step 1. */
void stack_sampler_start(struct stack_sampler *sampler, struct parking *parking, int proc_fd,
			 uint32_t group);

/* Returns the frames, or NULL. This blocks. */
char *stack_sampler_finish(struct stack_sampler *sampler);
void stack_sampler_cancel(struct stack_sampler *sampler);
