// Which timers are the bandwidth timers, and how does the scheduler's clock relate to ours?
#include "records.h"

__u64 period_timer_function;
__u64 slack_timer_function;

// CLOCK_MONOTONIC minus the run queues' clock. It can be negative.
__s64 clock_offset;
__s64 clock_offset_sample;

// Never attached. User space runs it just after sched_yield has refreshed this CPU's
// clock; inside a timer, an idle CPU's clock can be hundreds of milliseconds old.
SEC("raw_tp")
int calibrate(void *ctx)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct task_group *group = BPF_CORE_READ(task, sched_task_group);
	__u64 clock = BPF_CORE_READ(task, se.cfs_rq, rq, clock);

	clock_offset_sample = bpf_ktime_get_ns() - clock;

	// Every task group has both timers, so their addresses need no kallsyms.
	period_timer_function = (__u64)BPF_CORE_READ(group, cfs_bandwidth.period_timer.function);
	slack_timer_function = (__u64)BPF_CORE_READ(group, cfs_bandwidth.slack_timer.function);
	return 0;
}
