// What happened in the CFS period that just ended?
//
// Linux has no tracepoint for throttling. But a throttled queue is released by one of
// its group's two timers, and on entry to those it is still on the group's list.
#include "records.h"

static __always_inline __s64 drawn(struct cfs_bandwidth *pool, __u64 quota, int throttled)
{
	__u64 filled = quota;

	if (bpf_core_field_exists(pool->runtime_snap))
		filled = BPF_CORE_READ(pool, runtime_snap);
	else if (!throttled && BPF_CORE_READ(pool, idle))
		return 0;
	else if (bpf_core_field_exists(pool->burst))
		filled += BPF_CORE_READ(pool, burst);
	return filled - BPF_CORE_READ(pool, runtime);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer, struct hrtimer *timer)
{
	__u64 function = (__u64)timer->function;
	int ends_period = function == period_timer_function;

	if (!ends_period && function != slack_timer_function)
		return 0;

	__u64 address = first_argument(ctx);
	struct cfs_bandwidth *pool = ends_period ? outer(address, struct cfs_bandwidth, period_timer) :
						   outer(address, struct cfs_bandwidth, slack_timer);
	int throttled = BPF_CORE_READ(pool, throttled_cfs_rq.next) != &pool->throttled_cfs_rq;

	if (!ends_period && !throttled)
		return 0;

	// The loads come before the clock, which would wait for each of their cache misses in turn.
	struct task_group *group = outer(pool, struct task_group, cfs_bandwidth);
	__u64 quota = BPF_CORE_READ(pool, quota);
	struct period_record period = {
		.kind = RECORD_PERIOD,
		.nr_periods = BPF_CORE_READ(pool, nr_periods),
		.quota = quota == RUNTIME_INF ? 0 : quota,
		.drawn = drawn(pool, quota, throttled),
		.throttled_time = BPF_CORE_READ(pool, throttled_time),
		.length = BPF_CORE_READ(pool, period),
		.burst = bpf_core_field_exists(pool->burst) ? BPF_CORE_READ(pool, burst) : 0,
		.track = BPF_CORE_READ(group, css.id),
	};
	struct track *track = track_of(group);
	int has_room = track && !*place_for(track, &period);
	int tracked = is_of(track, group);

	period.time = bpf_ktime_get_ns();
	period.overrun = 1 + elapsed(timer->_softexpires, period.time) / period.length;
	if (tracked && has_room && !throttled && add_to_track(track, &period))
		return 0;

	period.cgroup = tracked ? track->cgroup : group_id(group);
	if (throttled) {
		__u64 now_clock = period.time - clock_offset;

		// Without a track, the walk before is taken to have been at the last firing.
		report_waiters((__u64)group, period.cgroup, period.time, now_clock, track ? track->walked : now_clock - period.length);
		if (track)
			track->walked = now_clock;
	}
	if (!ends_period)
		return 0;

	struct period_record *record = reserve(RECORD_PERIOD, sizeof(*record));

	if (!record)
		return 0;
	*record = period;
	submit(record);
	if (track)
		restart_track(track, group, &period);
	return 0;
}
