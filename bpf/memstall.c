// When does a thread stall for memory? These programs need fentry.
//
// The kernel brackets every such stall, with PSI on or off, and does not say why. So a
// section starts as a wait for a page to be read back, the one kind with no hook of its
// own, until something inside it shows otherwise.
#include "records.h"

// Set once all of these are attached.
_Bool traces_memstall;

SEC("fentry/psi_memstall_enter")
int on_memstall_enter(__u64 *ctx)
{
	// Sections nest, and each has its own flags on the stack.
	open_section(first_argument(ctx), MEMORY_REFAULT);
	return 0;
}

SEC("fentry/psi_memstall_leave")
int on_memstall_leave(__u64 *ctx)
{
	close_section(first_argument(ctx));
	return 0;
}

// Later arguments differ between kernels.
SEC("fentry/try_to_free_mem_cgroup_pages")
int BPF_PROG(on_limit_hit, struct mem_cgroup *memcg, unsigned long pages)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 max = memcg->memory.max;

	if (memcg->memory.high < max && memcg->memory.usage.counter + pages + CHARGE_BATCH < max)
		blame(MEMORY_HIGH, 0);
	else if ((__u64)task_memcg(task) == first_argument(ctx))
		blame(MEMORY_OWN_MAX, 0);
	else
		blame(MEMORY_OUTER_MAX, memcg_id(memcg));
	return 0;
}

// Inside a section, only the memory.high penalty sleeps this way. The function that
// decides on it would be a hook on every return to user mode.
SEC("fentry/schedule_timeout_killable")
int on_penalty_sleep(void *ctx)
{
	blame(MEMORY_HIGH, 0);
	return 0;
}

// The compaction tracepoints stay silent when an attempt is put off.
SEC("fentry/try_to_compact_pages")
int on_compaction_attempt(void *ctx)
{
	blame(MEMORY_COMPACTION, 0);
	return 0;
}
