package probe

// One little-endian object serves amd64 and arm64. Instruction set v2 is what Linux 5.10 verifies best.
//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel -type track_layout -type record_kind -type period_record -type throttle_record -type wait_record -type memory_cause -type memory_record -type oom_record -type cgroup_record bpf ../../bpf/probe.c -- -mcpu=v2 -Wall -Werror
