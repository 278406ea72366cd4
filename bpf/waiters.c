// Who is waiting behind a limit, and since when?
//
// Each loop body is a global function that keeps its state in per-CPU scratch, so that
// the verifier checks it once. Bandwidth timers run in hard interrupts, and never nest.
#include "records.h"

#define MAX_QUEUES 512 // throttled CPUs of one group
#define MAX_GROUPS 512 // the group and its descendants
#define MAX_VISITS 2048 // groups times queues: bounds the time with interrupts off
#define MAX_DEPTH 32
#define TREE_NODES 7 // the top three levels of a queue's tree of tasks

// Benchmarks set this to go round the throttled queues until that many were visited.
const volatile __u32 forced_queues;

struct queue {
	__u64 place; // what finds another group's queue on the same CPU
	__u64 clock; // when it was throttled, or 0
};

struct walk {
	struct task_group *holder;
	struct task_group *group;
	struct list_head *cursor;
	__u64 holder_id;
	__u64 now;
	__u64 now_clock; // now, on the scheduler's clock
	__u64 previous;	 // the last walk of this holder, on that clock
	__u64 debt, open, fresh;
	__u64 nr_queues;
	__u64 visits;
	struct queue queues[MAX_QUEUES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__uint(value_size, sizeof(struct walk));
} scratch SEC(".maps");

static __always_inline struct walk *this_walk(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&scratch, &zero);
}

static __always_inline __u64 later(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline int has_queue_array(void)
{
	return bpf_core_field_exists(((struct task_group *)0)->se);
}

// Adds the next throttled queue to the walk. Returns 0 at the end of the list.
__noinline int next_queue(void)
{
	struct walk *walk = this_walk();

	if (!walk)
		return 0;

	struct task_group *holder = walk->holder;
	struct list_head *head = &holder->cfs_bandwidth.throttled_cfs_rq;
	struct list_head *link = walk->cursor;
	__u64 index = walk->nr_queues;

	link = BPF_CORE_READ(link, next);
	if (link == head && index < forced_queues)
		link = BPF_CORE_READ(link, next);
	if (!link || link == head)
		return 0;
	if (index >= MAX_QUEUES) {
		count_loss(walk_cut);
		return 0;
	}

	struct cfs_rq *cfs_rq = outer(link, struct cfs_rq, throttled_list);
	struct queue *queue = &walk->queues[index];
	__s64 remaining = BPF_CORE_READ(cfs_rq, runtime_remaining);

	if (has_queue_array())
		queue->place = BPF_CORE_READ(cfs_rq, rq, cpu) * sizeof(void *);
	else
		queue->place = (__u64)cfs_rq - (__u64)BPF_CORE_READ(holder, cfs_rq);
	queue->clock = BPF_CORE_READ(cfs_rq, throttled_clock);
	if (queue->clock) {
		walk->open += elapsed(queue->clock, walk->now_clock);
		walk->fresh += elapsed(later(queue->clock, walk->previous), walk->now_clock);
	}
	if (remaining < 0)
		walk->debt -= remaining;
	walk->cursor = link;
	walk->nr_queues = index + 1;
	return 1;
}

// When the task at this node of a queue's tree was queued, or ~0 if it is a group.
__noinline __u64 task_queued_at(__u64 node)
{
	struct sched_entity *entity = outer(node, struct sched_entity, run_node);
	struct task_struct *task = outer(entity, struct task_struct, se);

	if (BPF_CORE_READ(entity, my_q))
		return ~0ULL;
	if (!bpf_core_field_exists(task->sched_info))
		return 0;
	return BPF_CORE_READ(task, sched_info.last_queued);
}

// Before 6.6 a queue is stamped even if it is empty, so its tasks must say who waits.
static __always_inline __u64 queued_since(struct cfs_rq *cfs_rq, __u64 throttled)
{
	struct rb_node *nodes[TREE_NODES] = {BPF_CORE_READ(cfs_rq, tasks_timeline.rb_root.rb_node)};
	__u64 first = ~0ULL;

#pragma unroll
	for (int i = 0; i < TREE_NODES; i++) {
		struct rb_node *node = nodes[i];

		if (!node)
			continue;

		__u64 queued = task_queued_at((__u64)node);

		if (queued <= throttled)
			return throttled;
		if (queued < first)
			first = queued;
		if (2 * i + 2 < TREE_NODES) {
			nodes[2 * i + 1] = BPF_CORE_READ(node, rb_left);
			nodes[2 * i + 2] = BPF_CORE_READ(node, rb_right);
		}
	}
	return first;
}

// Since when the walk's group has waited on the CPU of one throttled queue, or ~0.
// A stamp, once set, stays until the hold ends, so the whole interval was a stall.
__noinline __u64 waiting_since(__u64 index)
{
	struct walk *walk = this_walk();

	if (!walk || index >= MAX_QUEUES)
		return ~0ULL;

	struct queue *queue = &walk->queues[index];
	struct task_group *group = walk->group;
	struct cfs_rq *cfs_rq = BPF_CORE_READ(group, cfs_rq) + queue->place;

	if (has_queue_array())
		read_kernel(&cfs_rq, sizeof(cfs_rq), cfs_rq);
	if (!bpf_core_field_exists(cfs_rq->throttled_clock_self))
		return queued_since(cfs_rq, queue->clock);

	// Until tasks park themselves (6.18), a sleeper whose dequeue is delayed sets the stamps too.
	if (!bpf_core_field_exists(cfs_rq->throttled_limbo_list) &&
	    bpf_core_field_exists(cfs_rq->h_nr_runnable) && !BPF_CORE_READ(cfs_rq, h_nr_runnable))
		return ~0ULL;
	if (group == walk->holder && queue->clock)
		return queue->clock;
	return BPF_CORE_READ(cfs_rq, throttled_clock_self) ?: ~0ULL;
}

// Moves the walk to the holder's next descendant, parents first. Returns 0 after the last.
__noinline int next_group(void)
{
	struct walk *walk = this_walk();

	if (!walk)
		return 0;

	struct task_group *group = walk->group;
	struct list_head *link = BPF_CORE_READ(group, children.next);

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		if (!link)
			break;
		if (link != &group->children) {
			walk->group = outer(link, struct task_group, siblings);
			return 1;
		}
		if (group == walk->holder)
			return 0;
		link = BPF_CORE_READ(group, siblings.next);
		group = BPF_CORE_READ(group, parent);
	}
	count_loss(walk_cut);
	return 0;
}

// Reports the walk's group if it waits. All its waits end now, so the earliest is their union.
__noinline int report_group(void)
{
	struct walk *walk = this_walk();
	__u64 first = ~0ULL;

	if (!walk)
		return 0;
	for (__u64 i = 0; i < MAX_QUEUES && i < walk->nr_queues; i++) {
		__u64 since = waiting_since(i);

		// No branch: the verifier would follow both sides of it in each round.
		__u64 earlier = (__s64)((since >> 1) - (first >> 1)) >> 63;

		asm volatile("" : "+r"(earlier));
		first ^= (first ^ since) & earlier;
	}
	if (first >= walk->now_clock)
		return 0;

	struct task_group *group = walk->group;
	struct track *track = track_of(group);
	struct wait_record *record = reserve(RECORD_WAIT, sizeof(*record));

	if (!record)
		return 0;
	record->cgroup = is_of(track, group) ? track->cgroup : group_id(group);
	record->time = walk->now;
	record->holder = walk->holder_id;
	record->start = walk->now - (walk->now_clock - first);
	submit(record);
	return 0;
}

__noinline int report_groups(void)
{
	struct walk *walk = this_walk();

	if (!walk)
		return 0;
	for (int i = 0; i < MAX_GROUPS; i++) {
		report_group();
		if (!next_group())
			return 0;
		walk->visits += walk->nr_queues;
		if (walk->visits >= MAX_VISITS)
			break;
	}
	count_loss(walk_cut);
	return 0;
}

// Reports the throttled queues of holder, and every group that waits behind them.
__noinline int report_waiters(__u64 holder, __u64 id, __u64 now, __u64 now_clock, __u64 previous)
{
	struct walk *walk = this_walk();

	if (!walk)
		return 0;

	walk->holder = walk->group = (struct task_group *)holder;
	walk->cursor = &walk->holder->cfs_bandwidth.throttled_cfs_rq;
	walk->holder_id = id;
	walk->now = now;
	walk->now_clock = now_clock;
	walk->previous = previous;
	walk->debt = walk->open = walk->fresh = 0;
	walk->nr_queues = walk->visits = 0;

	for (int i = 0; i <= MAX_QUEUES; i++)
		if (!next_queue())
			break;
	report_groups();

	struct throttle_record *record = reserve(RECORD_THROTTLE, sizeof(*record));

	if (!record)
		return 0;
	record->queues = walk->nr_queues;
	record->cgroup = id;
	record->time = now;
	record->debt = walk->debt;
	record->open = walk->open;
	record->fresh = walk->fresh;
	submit(record);
	return 0;
}
