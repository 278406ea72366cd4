// One object, so that all programs share one ring and their records stay in order.
// Each file may use what the groups above it define.
#include "calibrate.c"
#include "memory.c"
#include "tracks.c"

#include "memstall.c"
#include "waiters.c"

#include "cgroups.c"
#include "oom.c"
#include "periods.c"
#include "reclaim.c"
#include "spenders.c"

// The kernel lets only programs with a GPL-compatible licence read its structures.
char licence[] SEC("license") = "Dual MIT/GPL";

// Keeps these types in the object, for bpf2go to write their Go twins.
const enum track_layout *unused_layout;
const struct period_record *unused_period;
const struct throttle_record *unused_throttle;
const struct wait_record *unused_wait;
const struct memory_record *unused_memory;
const struct oom_record *unused_oom;
const struct cgroup_record *unused_cgroup;
