/*
 * How the daemon tells a runner that it is stopping one of its jobs: a queued signal, whose value
 * is the pid of the job's reaper. It goes out before the job gets SIGTERM, and never blocks.
 */
#pragma once

#include <signal.h>

#define EVICTION_SIGNAL SIGRTMIN
