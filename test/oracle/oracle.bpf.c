//go:build ignore

// A second opinion on CPU stall, for tests. It shares nothing with the product: it hooks the
// moment that a queue is released, where the product looks at timers, and needs no walk.
typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node { __u64 id; };
struct cgroup { struct kernfs_node *kn; };
struct cgroup_subsys_state { struct cgroup *cgroup; };
struct task_group { struct cgroup_subsys_state css; void *se; void *cfs_rq; };
struct cfs_rq { unsigned int nr_running; int throttle_count; __u64 throttled_clock_self; struct task_group *tg; };
struct rq { struct cfs_rq cfs; __u64 clock; int cpu; };
struct sched_entity { struct cfs_rq *cfs_rq; };
struct task_struct { struct sched_entity se; };
#pragma clang attribute pop

struct hold {
	__u64 cgroup;
	__u64 start;
	__u64 end;
};

enum { HASH = 1, QUEUE = 22, NOEXIST = 1 };

struct {
	__uint(type, QUEUE);
	__uint(max_entries, 65536);
	__type(value, struct hold);
} holds SEC(".maps");

// For kernels that do not note since when a held queue has had a task.
struct {
	__uint(type, HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u64);
} since SEC(".maps");

static __always_inline struct cfs_rq *queue_of(struct task_group *group, struct rq *rq)
{
	void *queues = BPF_CORE_READ(group, cfs_rq);
	struct cfs_rq *queue;

	if (!bpf_core_field_exists(group->se)) {
		__u64 root;

		bpf_probe_read_kernel(&root, sizeof(root), &rq);
		root += bpf_core_field_offset(rq->cfs);
		return queues + (root - (__u64)BPF_CORE_READ(rq, cfs.tg, cfs_rq));
	}
	bpf_probe_read_kernel(&queue, sizeof(queue), queues + sizeof(queue) * BPF_CORE_READ(rq, cpu));
	return queue;
}

static __always_inline int kernel_notes_it(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_self);
}

static __always_inline void note(struct cfs_rq *queue)
{
	__u64 now = bpf_ktime_get_ns();

	bpf_map_update_elem(&since, &queue, &now, NOEXIST);
}

SEC("fentry/tg_throttle_down")
int BPF_PROG(on_throttle, struct task_group *group, struct rq *rq)
{
	if (kernel_notes_it())
		return 0;

	struct cfs_rq *queue = queue_of(group, rq);

	if (BPF_CORE_READ(queue, nr_running))
		note(queue);
	return 0;
}

SEC("fentry/enqueue_task_fair")
int BPF_PROG(on_enqueue, struct rq *rq, struct task_struct *task)
{
	struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);

	if (!kernel_notes_it() && BPF_CORE_READ(queue, throttle_count))
		note(queue);
	return 0;
}

SEC("fentry/tg_unthrottle_up")
int BPF_PROG(on_release, struct task_group *group, struct rq *rq)
{
	struct cfs_rq *queue = queue_of(group, rq);
	struct hold hold = {BPF_CORE_READ(group, css.cgroup, kn, id), 0, bpf_ktime_get_ns()};

	if (BPF_CORE_READ(queue, throttle_count) != 1)
		return 0;
	if (kernel_notes_it()) {
		__u64 clock = BPF_CORE_READ(queue, throttled_clock_self);

		if (clock)
			hold.start = hold.end - (BPF_CORE_READ(rq, clock) - clock);
	} else {
		__u64 *start = bpf_map_lookup_elem(&since, &queue);

		if (start)
			hold.start = *start;
		bpf_map_delete_elem(&since, &queue);
	}
	if (hold.start)
		bpf_map_push_elem(&holds, &hold, 0);
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
