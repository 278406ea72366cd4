// The kernel types that the programs read, and no others. The loader finds each
// field's real offset by name (CO-RE), so order and omissions do not matter.
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum { BPF_ANY = 0, BPF_NOEXIST = 1 };
enum { BPF_F_MMAPABLE = 1 << 10 };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA = 0 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64 {
	__s64 tv_sec;
};

struct list_head {
	struct list_head *next;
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

struct hrtimer {
	__s64 _softexpires;
	void *function;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	int id;
	__u64 serial_nr;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	__u64 runtime;
	__u64 burst;	    // 5.14 and later
	__u64 runtime_snap; // 5.16 and later
	__u8 idle;
	struct hrtimer period_timer;
	struct hrtimer slack_timer;
	struct list_head throttled_cfs_rq;
	int nr_periods;
	__u64 throttled_time;
};

struct rq {
	__u64 clock;
	int cpu;
};

struct cfs_rq {
	unsigned int h_nr_runnable; // late 6.12 and later
	struct rb_root_cached tasks_timeline;
	struct rq *rq;
	__s64 runtime_remaining;
	__u64 throttled_clock;
	__u64 throttled_clock_self; // 6.6 and later
	struct list_head throttled_list;
	struct list_head throttled_limbo_list; // 6.18 and later
};

struct sched_entity {
	struct rb_node run_node;
	struct cfs_rq *cfs_rq;
	struct cfs_rq *my_q;
};

struct task_group {
	struct cgroup_subsys_state css;
	// While se exists, cfs_rq is an array with a pointer for each CPU.
	// Once se is gone, cfs_rq is a per-CPU pointer.
	struct sched_entity **se;
	void *cfs_rq;
	struct task_group *parent;
	struct list_head siblings;
	struct list_head children;
	struct cfs_bandwidth cfs_bandwidth;
};

struct sched_info {
	__u64 last_queued;
};

enum cgroup_subsys_id { memory_cgrp_id };

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

typedef struct {
	__s64 counter;
} atomic_long_t;

struct page_counter {
	atomic_long_t usage;
	unsigned long high;
	unsigned long max;
};

struct mem_cgroup {
	struct cgroup_subsys_state css; // always first
	struct page_counter memory;
};

struct oom_control {
	struct mem_cgroup *memcg;
};

struct task_struct {
	unsigned int flags;
	unsigned int in_memstall : 1; // with CONFIG_PSI
	int pid;
	int tgid;
	char comm[16];
	struct task_struct *group_leader;
	struct css_set *cgroups;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct sched_info sched_info; // with CONFIG_SCHED_INFO
};

#pragma clang attribute pop
