/*
 * The kernel types that the BPF programs read, with only the fields that they read. CO-RE matches
 * each field by name at load time, so order and offsets here mean nothing.
 */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;

enum {
	false,
	true,
};

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_QUEUE = 22,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum {
	BPF_ANY = 0,
	BPF_NOEXIST = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_F_MMAPABLE = 1024,
};

enum {
	MM_FILEPAGES = 0,
	MM_ANONPAGES = 1,
	MM_SWAPENTS = 2,
	MM_SHMEMPAGES = 3,
	NR_MM_COUNTERS = 4,
};

enum {
	SIGKILL = 9,
	SIGTERM = 15,
	SIGCONT = 18,
	SIGSTOP = 19,
};

enum {
	PF_EXITING = 4,
	PF_FORKNOEXEC = 0x40,
	PF_KTHREAD = 0x200000,
};

enum {
	JOBCTL_TRAP_STOP = 1 << 19, /* PTRACE_INTERRUPT has asked the thread to stop */
};

enum bpf_func_id {
	BPF_FUNC_task_pt_regs,
};

enum pageflags {
	PG_head,
};

enum cgroup_subsys_id {
	memory_cgrp_id,
};

enum zone_stat_item {
	NR_FREE_PAGES,
	NR_ZONE_INACTIVE_FILE,
	NR_ZONE_ACTIVE_FILE,
};

enum node_stat_item {
	NR_SHMEM,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

typedef atomic64_t atomic_long_t;

struct percpu_counter {
	__s64 count;
};

struct mm_struct {
	atomic_long_t pgtables_bytes;
	unsigned long start_code, arg_start, arg_end;
	struct percpu_counter rss_stat[NR_MM_COUNTERS];
	unsigned long locked_vm;
	struct task_struct *owner;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct signal_struct {
	atomic_t live;
	struct sigpending shared_pending;
	unsigned long maxrss;
	short oom_score_adj;
	struct tty_struct *tty;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct zone {
	struct pglist_data *zone_pgdat;
	atomic_long_t vm_stat[1];
};

struct zoneref {
	struct zone *zone;
};

struct zonelist {
	struct zoneref _zonerefs[1];
};

struct pglist_data {
	struct zonelist node_zonelists[1];
	atomic_long_t vm_stat[1];
};

struct lruvec {
	struct pglist_data *pgdat;
};

struct mem_cgroup_per_node {
	struct lruvec lruvec;
};

struct page_counter {
	atomic_long_t usage;
	unsigned long max;
	struct page_counter *parent;
};

struct mem_cgroup {
	struct page_counter memory;
	struct mem_cgroup_per_node *nodeinfo[0];
};

typedef struct {
	unsigned int val;
} kuid_t;

struct cred {
	kuid_t uid;
};

struct super_block {
	unsigned long s_magic;
};

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct inode {
	struct super_block *i_sb;
	struct address_space *i_mapping;
	unsigned long i_ino;
	unsigned int i_nlink;
	long long i_size;
	__u64 i_blocks;
};

struct file {
	struct inode *f_inode;
};

struct address_space {
	struct inode *host;
	struct rb_root_cached i_mmap;
};

struct page {
	struct address_space *mapping;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct file *file;
};

struct pt_regs {
	unsigned long orig_ax; /* x86 */
	int syscallno;	       /* arm64 */
};

struct sigaction {
	void (*sa_handler)(int);
};

struct k_sigaction {
	struct sigaction sa;
};

struct sighand_struct {
	struct k_sigaction action[64];
};

struct task_struct {
	unsigned int flags;
	unsigned int ptrace;
	unsigned long jobctl;
	sigset_t blocked;
	struct sighand_struct *sighand;
	int pid;
	int tgid;
	int exit_state;
	unsigned long min_flt;
	char comm[16];
	__u64 start_time;
	__u64 start_boottime;
	const struct cred *real_cred;
	struct css_set *cgroups;
	struct mm_struct *mm;
	struct task_struct *real_parent;
	struct task_struct *parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
};

#pragma clang attribute pop
