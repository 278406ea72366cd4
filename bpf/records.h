// What the programs tell user space. Times are CLOCK_MONOTONIC nanoseconds, and a
// cgroup is named by its id, which is the inode number of its directory.
#pragma once

#include "kernel.h"

enum record_kind {
	RECORD_PERIOD,
	RECORD_THROTTLE,
	RECORD_WAIT,
	RECORD_MEMORY,
	RECORD_OOM,
	RECORD_MKDIR,
	RECORD_RMDIR,
};

// A period timer fired, and the period is not one for a track.
struct period_record {
	enum record_kind kind;
	__u32 nr_periods; // the kernel's count, before this firing
	__u64 cgroup;
	__u64 time;
	__u64 quota;	      // 0: the limit was removed
	__u64 burst;
	__s64 drawn;	      // from the pool; negative where CPUs gave back more
	__u64 throttled_time; // the kernel's sum of closed spans
	__u32 length;
	__u32 overrun; // periods that this firing ends: over 1 if it is late
	__u64 track;   // where the like of it will follow, if that is below NR_TRACKS
};

// A period or slack timer found throttled run queues. Sums are over those queues.
struct throttle_record {
	enum record_kind kind;
	__u32 queues;
	__u64 cgroup;
	__u64 time;
	__u64 debt;  // CPU used beyond what was drawn
	__u64 open;  // throttled time that the kernel has yet to count
	__u64 fresh; // the part of open since the last such record
};

// The limit of holder has kept a thread of cgroup waiting from start until time.
struct wait_record {
	enum record_kind kind;
	__u64 cgroup;
	__u64 time;
	__u64 holder;
	__u64 start;
};

enum memory_cause {
	MEMORY_OWN_MAX,	  // the limit of the thread's own cgroup
	MEMORY_OUTER_MAX, // that of a cgroup above it, the holder
	MEMORY_HIGH,
	MEMORY_NODE,
	MEMORY_COMPACTION,
	MEMORY_REFAULT,
	MEMORY_RECLAIM, // a part of the others
	NR_MEMORY_CAUSES,
};

// By time, cgroup had lost these totals, and none of it after last_active.
struct memory_record {
	enum record_kind kind;
	__u64 cgroup;
	__u64 time;
	__u64 last_active;
	__u64 holder;
	__u64 total[NR_MEMORY_CAUSES];
};

// A process of cgroup was killed. Sizes are in pages, and are those of the cgroup whose
// limit was hit or, if the node ran out, the victim's.
struct oom_record {
	enum record_kind kind;
	enum memory_cause cause;
	__u64 cgroup;
	__u64 time;
	__u64 holder;
	__u64 usage;
	__u64 limit;
	__u64 pid;
	__u8 process[16];
};

struct cgroup_record {
	enum record_kind kind;
	__u64 cgroup;
	__u64 time;
	__u64 parent;
	__u8 name[256];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} records SEC(".maps");

struct losses {
	__u64 ring_full;
	__u64 map_full;
	__u64 walk_cut;
} losses;

#define count_loss(reason) __sync_fetch_and_add(&losses.reason, 1)

static __always_inline void *reserve(enum record_kind kind, __u64 size)
{
	enum record_kind *record = bpf_ringbuf_reserve(&records, size, 0);

	if (!record) {
		count_loss(ring_full);
		return 0;
	}
	*record = kind;
	return record;
}

// User space drains on a timer: a wake-up would cost an interrupt for each record. Only
// those that take the ring past this many bytes wake it early.
__u64 wake_mark;

static __always_inline void submit(void *record)
{
	__u64 past_mark = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) - wake_mark;

	bpf_ringbuf_submit(record, past_mark < 1024 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
