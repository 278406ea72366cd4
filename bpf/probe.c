// One object, so that all programs share one ring and their records stay in order.
#include "records.h"
#include <bpf/bpf_tracing.h>

#include "calibrate.c"
#include "waiters.c"

#include "cgroups.c"
#include "periods.c"
#include "reclaim.c"

// The kernel lets only programs with a GPL-compatible licence read its structures.
char licence[] SEC("license") = "Dual MIT/GPL";

// Keeps these types in the object, for bpf2go to write their Go twins.
const struct period_record *unused_period;
const struct throttle_record *unused_throttle;
const struct wait_record *unused_wait;
const struct reclaim_record *unused_reclaim;
const struct cgroup_record *unused_cgroup;
