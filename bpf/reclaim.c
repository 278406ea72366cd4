// For how long was at least one thread of a cgroup reclaiming memory?
//
// Thrash opens thousands of sections a second, so they are merged here, and a cgroup
// reports its running total at most once in REPORT_INTERVAL. User space reads what is
// left over, and any section still open, from the map.
//
// The tracepoints' arguments differ between kernels, so none is read.
#include "records.h"

#define REPORT_INTERVAL 10000000

// Linux 5.10 gives these programs no lock, and no atomic operation but addition. Threads
// that race can count one short interval twice, but cannot unbalance depth.
struct reclaim_state {
	__s64 depth;
	__u64 total;
	__u64 changed;
	__u64 reported;
	__u64 created;
};

struct section {
	__u64 cgroup;
	__u64 created; // of the state that counts this section
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct reclaim_state);
} reclaiming SEC(".maps");

// By thread id. Preallocated, since these hooks run when memory is short.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct section);
} sections SEC(".maps");

static __always_inline __u64 current_cgroup(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (hierarchy_id == 0)
		return bpf_get_current_cgroup_id();
	return group_id(BPF_CORE_READ(task, sched_task_group));
}

static __always_inline void advance(__u64 cgroup, struct reclaim_state *state, __s64 step)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 last_active = state->changed;

	state->changed = now;
	if (state->depth > 0) {
		__sync_fetch_and_add(&state->total, elapsed(last_active, now));
		last_active = now;
	}
	__sync_fetch_and_add(&state->depth, step);
	if (elapsed(state->reported, now) < REPORT_INTERVAL)
		return;
	state->reported = now;

	struct reclaim_record *record = reserve(RECORD_RECLAIM, sizeof(*record));

	if (!record)
		return;
	record->cgroup = cgroup;
	record->time = now;
	record->total = state->total;
	record->last_active = last_active;
	submit(record);
}

static __always_inline int begin_section(void)
{
	__u32 thread = bpf_get_current_pid_tgid();
	__u64 cgroup = current_cgroup();
	struct reclaim_state *state = bpf_map_lookup_elem(&reclaiming, &cgroup);

	if (!state) {
		struct reclaim_state fresh = {.created = bpf_ktime_get_ns()};

		bpf_map_update_elem(&reclaiming, &cgroup, &fresh, BPF_NOEXIST);
		state = bpf_map_lookup_elem(&reclaiming, &cgroup);
	}
	if (!state) {
		count_loss(map_full);
		return 0;
	}

	struct section section = {cgroup, state->created};

	if (!bpf_map_update_elem(&sections, &thread, &section, BPF_NOEXIST))
		advance(cgroup, state, 1);
	else if (!bpf_map_lookup_elem(&sections, &thread))
		count_loss(map_full);
	return 0;
}

static __always_inline int end_section(void)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct section *open = bpf_map_lookup_elem(&sections, &thread);

	if (!open)
		return 0;

	struct section section = *open;
	struct reclaim_state *state = bpf_map_lookup_elem(&reclaiming, &section.cgroup);

	bpf_map_delete_elem(&sections, &thread);
	if (state && state->created == section.created)
		advance(section.cgroup, state, -1);
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int on_limit_reclaim_begin(void *ctx)
{
	return begin_section();
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int on_limit_reclaim_end(void *ctx)
{
	return end_section();
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_node_reclaim_begin(void *ctx)
{
	return begin_section();
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int on_node_reclaim_end(void *ctx)
{
	return end_section();
}
