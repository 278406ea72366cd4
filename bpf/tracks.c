// Was this period like the one before it?
//
// Most are: not throttled, on time, under the same limit. A record for each would take the
// ring's lock and find the cgroup's id, at several cache misses a time. So such a period is one
// word in its group's track, which user space reads from shared memory.
#include "records.h"

enum track_layout {
	NR_TRACKS = 8192, // a group with a higher id gets a record for every period
	TRACK_LENGTH = 16,
	// A word is the low bits of the time, then what was drawn plus a bias, both in microseconds.
	// One store makes it whole, so that no barrier is needed. User space takes it by writing 0.
	TRACK_DRAWN_BITS = 24,
	TRACK_DRAWN_BIAS = 1 << 20,
};

struct track {
	// These are as the group's last record left them. Ids are used again, and serials are not.
	__u64 serial;
	__u64 cgroup;
	__u64 quota;
	__u64 burst;
	__u64 throttled_time;
	__u32 length;
	__u32 nr_periods; // that the next firing should find
	__u64 walked;	  // when its waiters were last looked for, on the scheduler's clock
	// By nr_periods, so that no load waits for another.
	__u64 words[TRACK_LENGTH] __attribute__((aligned(64)));
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, NR_TRACKS);
	__type(key, __u32);
	__type(value, struct track);
} tracks SEC(".maps");

static __always_inline struct track *track_of(struct task_group *group)
{
	__u32 index = BPF_CORE_READ(group, css.id);

	return bpf_map_lookup_elem(&tracks, &index);
}

static __always_inline int is_of(struct track *track, struct task_group *group)
{
	return track && track->serial == BPF_CORE_READ(group, css.serial_nr);
}

static __always_inline __u64 *place_for(struct track *track, struct period_record *period)
{
	return &track->words[period->nr_periods % TRACK_LENGTH];
}

// Returns 0 if the period needs a record after all.
static __always_inline int add_to_track(struct track *track, struct period_record *period)
{
	__u64 drawn = (__u64)(period->drawn + 500 + TRACK_DRAWN_BIAS * 1000LL) / 1000;
	__u64 word = period->time / 1000 << TRACK_DRAWN_BITS | drawn;

	if (period->quota != track->quota || period->burst != track->burst || period->length != track->length ||
	    period->nr_periods != track->nr_periods || period->throttled_time != track->throttled_time ||
	    period->overrun != 1 || drawn >> TRACK_DRAWN_BITS || !word)
		return 0;
	*place_for(track, period) = word;
	track->nr_periods++;
	return 1;
}

static __always_inline void restart_track(struct track *track, struct task_group *group, struct period_record *period)
{
	track->serial = BPF_CORE_READ(group, css.serial_nr);
	track->cgroup = period->cgroup;
	track->quota = period->quota;
	track->burst = period->burst;
	track->throttled_time = period->throttled_time;
	track->length = period->length;
	track->nr_periods = period->nr_periods + period->overrun;
}
