/* Fixed-size messages over a SOCK_SEQPACKET socket, each with up to two descriptors. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define PACKET_FDS 2

/* The sender still owns the descriptors afterwards. */
int packet_send(int fd, const void *body, size_t size, const int *fds, size_t fd_count);

/*
 * Returns -EPIPE once the other end has closed, and -EPROTO for a message of another size. A
 * descriptor that did not come is -1. After -EMFILE the body is valid.
 */
int packet_receive(int fd, void *body, size_t size, int fds[PACKET_FDS]);
