// For how long did at least one thread of a cgroup wait for memory, and why?
//
// Thrash opens thousands of sections a second, so they are merged here, and a cgroup
// reports its running totals at most once in REPORT_INTERVAL. User space reads what is
// left over, and any section still open, from the map.
#include "records.h"

#define REPORT_INTERVAL 10000000

// Linux 5.10 gives these programs no lock, and no atomic operation but addition. Threads
// that race can count one short interval twice, but cannot unbalance a depth.
struct memory_state {
	__s64 depth[NR_MEMORY_CAUSES];
	__u64 total[NR_MEMORY_CAUSES];
	__u64 changed;
	__u64 reported;
	__u64 created;
	__u64 holder;
};

// A thread's outermost stall.
struct section {
	__u64 cgroup;
	__u64 created; // of the state that counts it
	__u64 mark;    // what its end will bring
	__u64 cause;
	__u64 reclaiming;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, struct memory_state);
} memory_states SEC(".maps");

// By thread id. Preallocated, since these hooks run when memory is short.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct section);
} sections SEC(".maps");

// Brings the totals up to now. Where threads stall for several causes, the first has the time.
static __noinline void advance(__u64 cgroup, struct memory_state *state)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 last_active = state->changed;
	__u64 passed = elapsed(last_active, now);

	state->changed = now;
#pragma unroll
	for (int cause = 0; cause < MEMORY_RECLAIM; cause++) {
		if (state->depth[cause] > 0) {
			__sync_fetch_and_add(&state->total[cause], passed);
			last_active = now;
			break;
		}
	}
	if (state->depth[MEMORY_RECLAIM] > 0)
		__sync_fetch_and_add(&state->total[MEMORY_RECLAIM], passed);
	if (elapsed(state->reported, now) < REPORT_INTERVAL)
		return;
	state->reported = now;

	struct memory_record *record = reserve(RECORD_MEMORY, sizeof(*record));

	if (!record)
		return;
	record->cgroup = cgroup;
	record->time = now;
	record->last_active = last_active;
	record->holder = state->holder;
	__builtin_memcpy(record->total, state->total, sizeof(record->total));
	submit(record);
}

static __always_inline void add_depth(struct memory_state *state, __u64 cause, __s64 step)
{
	if (cause < NR_MEMORY_CAUSES)
		__sync_fetch_and_add(&state->depth[cause], step);
}

// The current thread's section, with its state.
static __always_inline struct section *this_section(struct memory_state **state)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct section *section = bpf_map_lookup_elem(&sections, &thread);

	if (!section)
		return 0;
	*state = bpf_map_lookup_elem(&memory_states, &section->cgroup);
	if (*state && (*state)->created == section->created)
		return section;
	bpf_map_delete_elem(&sections, &thread); // user space has dropped that state
	return 0;
}

static __always_inline void open_section(__u64 mark, enum memory_cause cause)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u32 thread = bpf_get_current_pid_tgid();
	struct memory_state *state;

	// The work of kswapd and its like is nobody's stall.
	if ((BPF_CORE_READ(task, flags) & PF_KTHREAD) || this_section(&state))
		return;

	__u64 cgroup = task_cgroup(task);

	state = bpf_map_lookup_elem(&memory_states, &cgroup);
	if (!state) {
		struct memory_state fresh = {.created = bpf_ktime_get_ns()};

		bpf_map_update_elem(&memory_states, &cgroup, &fresh, BPF_NOEXIST);
		state = bpf_map_lookup_elem(&memory_states, &cgroup);
	}

	struct section section = {cgroup, state ? state->created : 0, mark, cause};

	if (!state || bpf_map_update_elem(&sections, &thread, &section, BPF_NOEXIST)) {
		count_loss(map_full);
		return;
	}
	advance(cgroup, state);
	add_depth(state, cause, 1);
}

static __always_inline void close_section(__u64 mark)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct memory_state *state;
	struct section *section = this_section(&state);

	if (!section || section->mark != mark)
		return;
	advance(section->cgroup, state);
	add_depth(state, section->cause, -1);
	if (section->reclaiming)
		add_depth(state, MEMORY_RECLAIM, -1);
	bpf_map_delete_elem(&sections, &thread);
}

// Names the cause of the thread's section. The totals are not advanced first, so the
// moment since the section opened goes to that cause too.
static __always_inline void blame(enum memory_cause cause, __u64 holder)
{
	struct memory_state *state;
	struct section *section = this_section(&state);

	if (!section)
		return;
	if (holder)
		state->holder = holder;
	add_depth(state, cause, 1);
	add_depth(state, section->cause, -1);
	section->cause = cause;
}

static __always_inline void set_reclaiming(__u64 reclaiming)
{
	struct memory_state *state;
	struct section *section = this_section(&state);

	if (!section || section->reclaiming == reclaiming)
		return;
	advance(section->cgroup, state);
	add_depth(state, MEMORY_RECLAIM, reclaiming ? 1 : -1);
	section->reclaiming = reclaiming;
}
