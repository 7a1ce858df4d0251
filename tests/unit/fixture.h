/* A folder of files that stands in for /proc or a cgroup tree. */
#pragma once

#include "test.h"

struct fixture {
	char root[32];
	int fd;
};

struct fixture fixture_new(void);
PRINTF(3)
void fixture_write(const struct fixture *fixture, const char *name, const char *format, ...);
void fixture_free(struct fixture *fixture);

#define FIXTURE(name) CLEANUP(fixture_free) struct fixture name = fixture_new()
