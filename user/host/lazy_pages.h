/*
 * Pages that a process has given up with MADV_FREE. They stay in RSS until the kernel needs them,
 * and are no usage. But writing to one takes it back without a page fault, so nothing reports that.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/*
 * How many bytes anybody on the host has ever given up, or UINT64_MAX if that is not known. While
 * this stays the same, no process has gained such pages.
 */
uint64_t lazy_pages_read_host_bytes(int proc_fd);

/*
 * Has the kernel reclaim a process's lazily freed pages now, as MADV_FREE allows it to at any time.
 * Using them again then causes page faults. This needs CAP_SYS_NICE, and walks the page tables.
 */
int lazy_pages_discard(int proc_fd, pid_t pid);
