// What the programs tell user space. Times are CLOCK_MONOTONIC nanoseconds, and a
// cgroup is named by its id, which is the inode number of its directory.
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum record_kind {
	RECORD_PERIOD,
	RECORD_THROTTLE,
	RECORD_WAIT,
	RECORD_RECLAIM,
	RECORD_MKDIR,
	RECORD_RMDIR,
};

// A period timer fired. This is all that an unthrottled period costs.
struct period_record {
	enum record_kind kind;
	__u32 nr_periods; // the kernel's count, before this firing
	__u64 cgroup;
	__u64 time;
	__u64 quota;	      // 0: the limit was removed
	__s64 drawn;	      // from the pool; negative where CPUs gave back more
	__u64 throttled_time; // the kernel's sum of closed spans
	__u32 length;
	__u32 overrun; // periods that this firing ends: over 1 if it is late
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

// By time, cgroup had spent total in reclaim, and none of it after last_active.
struct reclaim_record {
	enum record_kind kind;
	__u64 cgroup;
	__u64 time;
	__u64 total;
	__u64 last_active;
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
	__uint(max_entries, 2 << 20);
} records SEC(".maps");

struct losses {
	__u64 ring_full;
	__u64 map_full;
	__u64 walk_cut;
} losses;

// The hierarchy that has the cpu controller: 0 on cgroup v2.
const volatile int hierarchy_id;

#define count_loss(reason) __sync_fetch_and_add(&losses.reason, 1)

// The start of the struct that holds member at the address ptr.
#define outer(ptr, type, member) ((type *)((__u64)(ptr) - bpf_core_field_offset(((type *)0)->member)))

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

// User space drains on a timer: a wake-up would cost an interrupt for each record.
static __always_inline void submit(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 group_id(struct task_group *group)
{
	return BPF_CORE_READ(group, css.cgroup, kn, id);
}
