// When does a thread reclaim or compact memory? These tracepoints are everywhere.
//
// Without memstall.c they open sections themselves, which then show only what kind of
// work a stall held. Their arguments differ between kernels, so none is read.
#include "records.h"

#define TRACEPOINT_MARK 1

const volatile _Bool psi_enabled;

// Whoever lowers a limit, or writes to memory.reclaim, does this work outside any stall.
static __always_inline int is_stalled(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!psi_enabled || !bpf_core_field_exists(task->in_memstall))
		return 1;
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall);
}

static __always_inline int begin_work(enum memory_cause cause)
{
	if (!traces_memstall && is_stalled())
		open_section(TRACEPOINT_MARK, cause);
	else if (cause == MEMORY_NODE)
		blame(cause, 0);
	if (cause != MEMORY_COMPACTION)
		set_reclaiming(1);
	return 0;
}

static __always_inline int end_work(void)
{
	if (traces_memstall)
		set_reclaiming(0);
	else
		close_section(TRACEPOINT_MARK);
	return 0;
}

#define BRACKET(name, tracepoint, cause)       \
	SEC("tp_btf/" #tracepoint "_begin")    \
	int on_##name##_begin(void *ctx)       \
	{                                      \
		return begin_work(cause);      \
	}                                      \
	SEC("tp_btf/" #tracepoint "_end")      \
	int on_##name##_end(void *ctx)         \
	{                                      \
		return end_work();             \
	}

BRACKET(limit_reclaim, mm_vmscan_memcg_reclaim, MEMORY_OWN_MAX)
BRACKET(direct_reclaim, mm_vmscan_direct_reclaim, MEMORY_NODE)
BRACKET(numa_reclaim, mm_vmscan_node_reclaim, MEMORY_NODE)
BRACKET(compaction, mm_compaction, MEMORY_COMPACTION)
