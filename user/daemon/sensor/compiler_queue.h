/*
 * Finds the host's compilers, and holds, rewinds and releases them as the policy says. Whatever it
 * holds is only traced, so it runs on if the daemon dies. Nothing here blocks.
 */
#pragma once

#include "brake/rewind.h"
#include "daemon/policy/compilers.h"
#include "daemon/sensor/brake.h"
#include "daemon/sensor/scanner.h"

struct compiler_queue {
	const struct scanner *scanner;
	struct daemon_brake *brake;
	struct rewinder *rewinder; /* NULL where nothing can be rewound */
	struct compiler_list list;
	struct compiler_summary summary;
	struct candidate largest;
	bool is_holding; /* an episode is under way */
};

/* Both are borrowed. Close the queue before the brake. */
int compiler_queue_open(struct compiler_queue *queue, const struct scanner *scanner,
			struct daemon_brake *brake);
void compiler_queue_close(struct compiler_queue *queue);

/* Brings the list, its summary and its largest compiler up to date. */
void compiler_queue_survey(struct compiler_queue *queue);

/* Carries out the actions of requeue.c. */
void compiler_queue_carry_out(struct compiler_queue *queue, const struct daemon_action *action);

/* Call outside an episode. It lets go what BPF has had parked just as the last one ended. */
void compiler_queue_release_late(struct compiler_queue *queue);
