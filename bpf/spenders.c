// Which threads spent the quota of a period?
//
// This hook runs at every tick and context switch, so it is attached only for a while.
#include "records.h"

#define MAX_UNLIMITED_LEVELS 8

struct spend_key {
	__u64 container;
	__u64 period_end;
	__u64 thread;
};

struct spend {
	__u64 used;
	__u32 period_length;
	__u32 pid;
	__u8 process[16];
	__u8 name[16];
};

// From each cgroup to the container that it is a part of.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u64);
} inspected SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct spend_key);
	__type(value, struct spend);
} spends SEC(".maps");

static __always_inline struct task_group *nearest_limit(struct task_group *group)
{
	for (int level = 0; level < MAX_UNLIMITED_LEVELS && group; level++) {
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != RUNTIME_INF)
			return group;
		group = BPF_CORE_READ(group, parent);
	}
	return 0;
}

// The task need not be the current one.
SEC("tp_btf/sched_stat_runtime")
int BPF_PROG(on_runtime, struct task_struct *task, __u64 runtime)
{
	__u64 cgroup = hierarchy_id ? task->sched_task_group->css.cgroup->kn->id : task->cgroups->dfl_cgrp->kn->id;
	__u64 *container = bpf_map_lookup_elem(&inspected, &cgroup);

	if (!container)
		return 0;

	struct task_group *group = nearest_limit(BPF_CORE_READ(task, sched_task_group));

	if (!group)
		return 0;

	// A timer that has stopped starts again in the same phase.
	__u64 length = BPF_CORE_READ(group, cfs_bandwidth.period);
	__u64 end = BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires);
	__u64 now = bpf_ktime_get_ns();

	if (now >= end)
		end += ((now - end) / length + 1) * length;

	struct spend_key key = {*container, end, task->pid};
	struct spend *spend = bpf_map_lookup_elem(&spends, &key);

	if (!spend) {
		struct spend fresh = {.period_length = length, .pid = task->tgid};

		bpf_map_update_elem(&spends, &key, &fresh, BPF_NOEXIST);
		spend = bpf_map_lookup_elem(&spends, &key);
	}
	if (!spend) {
		count_loss(map_full);
		return 0;
	}
	// The lock of the task's run queue is held. Names are taken each time, since exec changes them.
	spend->used += runtime;
	BPF_CORE_READ_INTO(&spend->name, task, comm);
	BPF_CORE_READ_INTO(&spend->process, task, group_leader, comm);
	return 0;
}
