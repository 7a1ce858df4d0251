/*
 * The loader complains of an auditor that it cannot open, at every exec. So a program that makes a
 * sandbox, which may lack the hook's file, must not pass LD_AUDIT on.
 */
#pragma once

#include "build/hook/program.h"

/*
 * Whether the program is small and imports a call that changes its root or its namespaces, as
 * chroot, unshare, nsenter, bwrap, schroot and firejail do. An interpreter imports every call that
 * there is, so its imports say nothing.
 */
bool sandbox_is_made_by(const struct segment *segments, unsigned long count);

/*
 * An interpreter keeps the hook until it calls chroot(). Returns what la_objopen() must return for
 * the hook to hear of that call.
 */
unsigned int sandbox_watch_calls(const struct link_map *library);
