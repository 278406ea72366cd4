// Which cgroups come and go?
//
// These records share the ring with all others, so user space learns of a cgroup
// before its first period, however short its life.
#include "records.h"

// Returns 0 if the ring is full.
static __always_inline int report_cgroup(enum record_kind kind, struct cgroup *cgroup)
{
	struct cgroup_record *record = reserve(kind, sizeof(*record));

	if (!record)
		return 0;
	record->cgroup = cgroup->kn->id;
	record->time = bpf_ktime_get_ns();
	record->parent = BPF_CORE_READ(cgroup, self.parent, cgroup, kn, id);
	bpf_probe_read_kernel_str(record->name, sizeof(record->name), BPF_CORE_READ(cgroup, kn, name));
	submit(record);
	return 1;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
	if (cgroup->root->hierarchy_id == hierarchy_id)
		report_cgroup(RECORD_MKDIR, cgroup);
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	__u64 id = cgroup->kn->id;

	if (cgroup->root->hierarchy_id != hierarchy_id)
		return 0;
	// User space reads the last of this state before it removes it, if it gets to hear.
	if (!report_cgroup(RECORD_RMDIR, cgroup))
		bpf_map_delete_elem(&memory_states, &id);
	return 0;
}
