/*
 * Says once when a build hands its work to a server that was running before it, and so is outside
 * the budget. It has a thread of its own, because reading another process's command line can block.
 */
#pragma once

struct server_watch;

/* Call once the runner has forked. proc_fd is borrowed. Returns NULL if it cannot watch. */
struct server_watch *servers_watch(int proc_fd);

/* Takes a last look. watch may be NULL. */
void servers_end_watch(struct server_watch *watch);
