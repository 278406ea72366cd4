// Whom did the OOM killer kill, and for whose limit?
#include "records.h"

#define SIGKILL 9
#define SEND_SIG_PRIV 1
#define MAX_LEVELS 16
// A limit that failed a charge is at most a huge page and a batch away.
#define AT_LIMIT (512 + CHARGE_BATCH)
// One OOM takes less than this, with its report and all the kills of a group.
#define ONE_OOM 1000000000

// mark_victim gives old kernels only a pid, and also fires for tasks that were dying anyway.
// A real victim got SIGKILL just before, with preemption off.
struct kill {
	__u64 killer;
	__u64 victim;
	__u64 time;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct kill);
} last_kill SEC(".maps");

// The OOM under way. The kernel handles one at a time.
struct oom {
	__u64 killer;
	__u64 time;
	__u64 memcg; // 0 if the node ran out
	__u64 usage;
} oom;

static __always_inline struct kill *this_kill(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&last_kill, &zero);
}

static __always_inline void begin_oom(struct mem_cgroup *memcg)
{
	oom.killer = bpf_get_current_pid_tgid();
	oom.time = bpf_ktime_get_ns();
	oom.memcg = (__u64)memcg;
	oom.usage = memcg ? BPF_CORE_READ(memcg, memory.usage.counter) : 0;
}

// The limit at or above memcg that is nearest to full, if one is full.
static __always_inline struct mem_cgroup *full_limit(struct mem_cgroup *memcg)
{
	struct mem_cgroup *fullest = 0;
	__u64 least = AT_LIMIT;

	for (int level = 0; level < MAX_LEVELS && memcg; level++) {
		__u64 room = elapsed(BPF_CORE_READ(memcg, memory.usage.counter), BPF_CORE_READ(memcg, memory.max));

		if (room < least) {
			least = room;
			fullest = memcg;
		}
		memcg = (void *)BPF_CORE_READ(memcg, css.parent);
	}
	return fullest;
}

// Says whose limit it is. Without fentry, full_limit has to work that out.
SEC("fentry/oom_kill_process")
int BPF_PROG(on_oom, struct oom_control *control)
{
	begin_oom(BPF_CORE_READ(control, memcg));
	return 0;
}

SEC("tp_btf/signal_generate")
int on_signal(__u64 *ctx)
{
	if ((int)ctx[0] != SIGKILL)
		return 0;

	struct kill *kill = this_kill();
	__u64 arguments[3];

	bpf_probe_read_kernel(arguments, sizeof(arguments), ctx);
	if (kill && arguments[1] == SEND_SIG_PRIV)
		*kill = (struct kill){bpf_get_current_pid_tgid(), arguments[2], bpf_ktime_get_ns()};
	return 0;
}

SEC("tp_btf/mark_victim")
int on_victim(void *ctx)
{
	struct kill *kill = this_kill();
	__u64 killer = bpf_get_current_pid_tgid();
	__u64 now = bpf_ktime_get_ns();

	if (!kill || kill->killer != killer || elapsed(kill->time, now) > ONE_OOM)
		return 0;
	kill->killer = 0;

	struct task_struct *victim = (void *)kill->victim;
	struct mem_cgroup *own = task_memcg(victim);

	// The later victims of a group find the memory of the first already freed.
	if (oom.killer != killer || elapsed(oom.time, now) > ONE_OOM)
		begin_oom(full_limit(own));

	struct mem_cgroup *limit = (void *)oom.memcg;
	struct oom_record *record = reserve(RECORD_OOM, sizeof(*record));

	if (!record)
		return 0;
	record->cause = !limit ? MEMORY_NODE : limit == own ? MEMORY_OWN_MAX : MEMORY_OUTER_MAX;
	record->cgroup = task_cgroup(victim);
	record->time = now;
	record->holder = limit ? memcg_id(limit) : 0;
	record->usage = limit ? oom.usage : BPF_CORE_READ(own, memory.usage.counter);
	record->limit = limit ? BPF_CORE_READ(limit, memory.max) : 0;
	record->pid = BPF_CORE_READ(victim, tgid);
	BPF_CORE_READ_INTO(&record->process, victim, group_leader, comm);
	submit(record);
	return 0;
}
