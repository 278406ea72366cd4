// Small questions about kernel objects that several programs ask.
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define RUNTIME_INF (~0ULL)
#define PF_KTHREAD 0x00200000
// The most pages that a CPU charges to a cgroup ahead of need.
#define CHARGE_BATCH 64

// The hierarchy that has the cpu controller: 0 on cgroup v2.
const volatile int hierarchy_id;

// Where it is set, every BPF_CORE_READ of a word is a plain load that may fault, and not a
// call of a helper. The type only tells the verifier that it finds a number there.
const volatile _Bool reads_directly;

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym;

static __always_inline long read_kernel(void *into, __u32 size, const void *from)
{
	if (size > sizeof(__u64) || !reads_directly)
		return bpf_probe_read_kernel(into, size, from);

	void *word = bpf_rdonly_cast(from, bpf_core_type_id_kernel(struct timespec64));

	if (size == sizeof(__u64))
		*(__u64 *)into = *(__u64 *)word;
	else if (size == sizeof(__u32))
		*(__u32 *)into = *(__u32 *)word;
	else
		__builtin_memcpy(into, word, size);
	return 0;
}

#undef bpf_core_read
#define bpf_core_read(into, size, from) read_kernel(into, size, __builtin_preserve_access_index(from))

// The start of the struct that holds member at the address ptr.
#define outer(ptr, type, member) ((type *)((__u64)(ptr) - bpf_core_field_offset(((type *)0)->member)))

static __always_inline __u64 elapsed(__u64 from, __u64 to)
{
	return to > from ? to - from : 0;
}

// A copy is a plain number to the verifier, which allows arithmetic on it.
static __always_inline __u64 first_argument(void *ctx)
{
	__u64 argument;

	read_kernel(&argument, sizeof(argument), ctx);
	return argument;
}

static __always_inline __u64 group_id(struct task_group *group)
{
	return BPF_CORE_READ(group, css.cgroup, kn, id);
}

static __always_inline __u64 task_cgroup(struct task_struct *task)
{
	if (hierarchy_id == 0)
		return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	return group_id(BPF_CORE_READ(task, sched_task_group));
}

static __always_inline struct mem_cgroup *task_memcg(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct mem_cgroup *memcg;

	read_kernel(&memcg, sizeof(memcg),
		    (void *)&set->subsys + sizeof(memcg) * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	return memcg;
}

// 0 on cgroup v1, where it would be an id in another hierarchy.
static __always_inline __u64 memcg_id(struct mem_cgroup *memcg)
{
	return hierarchy_id ? 0 : BPF_CORE_READ(memcg, css.cgroup, kn, id);
}
