package cgroup

import (
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Group reads the files of one cgroup through descriptors that it holds until Close, while the process has some to spare.
// What it cannot read is unknown. It is for one goroutine.
type Group struct {
	mount *Mount
	path  string
	held  []heldFile
}

type heldFile struct {
	name string
	// fd is negative while it is not held. misses counts the reads since it was found to be missing.
	fd, misses int
}

// A file appears when its controller is enabled, which is soon after its cgroup is made, if ever.
// So a missing one is looked for at the first reads, and then at every so many.
const firstMisses, missesApart = 2, 30

// Group returns a reader for the cgroup at a path below the mount.
func (m *Mount) Group(path string) Group { return Group{mount: m, path: path} }

// Close releases the descriptors. The next read opens them again.
func (g *Group) Close() {
	for _, file := range g.held {
		if file.fd >= 0 {
			_ = unix.Close(file.fd)
		}
	}
	g.held = nil
}

// Reconsider has the next reads look again for the files that were missing.
func (g *Group) Reconsider() {
	g.held = slices.DeleteFunc(g.held, func(file heldFile) bool { return file.fd < 0 })
}

// read returns the start of a file, or nil.
func (g *Group) read(top, name string, buffer []byte) []byte {
	file := g.open(top, name)
	if file.fd < 0 {
		return nil
	}
	n, err := unix.Pread(file.fd, buffer, 0)
	if file.fd >= g.mount.heldBelow {
		_ = unix.Close(file.fd)
		file.fd, file.misses = -1, 0
	}
	if err != nil {
		return nil
	}
	return buffer[:n]
}

func (g *Group) open(top, name string) *heldFile {
	i := slices.IndexFunc(g.held, func(file heldFile) bool { return file.name == name })
	if i < 0 {
		i, g.held = len(g.held), append(g.held, heldFile{name: name, fd: -1})
	}
	file := &g.held[i]
	if file.fd >= 0 {
		return file
	}
	if file.misses++; file.misses <= firstMisses || file.misses%missesApart == 0 {
		file.fd, _ = unix.Open(filepath.Join(top, g.path, name), unix.O_RDONLY|unix.O_CLOEXEC, 0) // -1 on an error
	}
	return file
}

// Exists is false once the cgroup has been removed.
func (g *Group) Exists() bool {
	return unix.Access(filepath.Join(g.mount.CPU, g.path), unix.F_OK) == nil
}

// CPULimit reads the cgroup's own.
func (g *Group) CPULimit() stall.Bandwidth {
	var buffer [64]byte
	m := g.mount
	if m.V2() {
		return parseCPUMax(g.read(m.CPU, "cpu.max", buffer[:]))
	}
	quota, _ := number(g.read(m.CPU, "cpu.cfs_quota_us", buffer[:]))
	period, _ := number(g.read(m.CPU, "cpu.cfs_period_us", buffer[:]))
	return bandwidth(quota, period)
}

// MemoryLimits reads the cgroup's own, in bytes.
func (g *Group) MemoryLimits() (most, high int64) {
	var buffer [32]byte
	m := g.mount
	if !m.V2() {
		return parseMemoryLimit(g.read(m.Memory, "memory.limit_in_bytes", buffer[:])), 0
	}
	return parseMemoryLimit(g.read(m.Memory, "memory.max", buffer[:])), parseMemoryLimit(g.read(m.Memory, "memory.high", buffer[:]))
}

// Pressure reads PSI. The top cgroup has the node's, which v1 has too.
func (g *Group) Pressure(into *stall.Readings) {
	var buffer [256]byte
	files := [...]string{"cpu.pressure", "memory.pressure", "io.pressure"}
	for i, pressure := range stall.Pressures() {
		switch {
		case g.path == "/":
			parsePressure(g.read(g.mount.proc, "pressure/"+pressure.Resource, buffer[:]), pressure, into)
		case g.mount.V2():
			parsePressure(g.read(g.mount.CPU, files[i], buffer[:]), pressure, into)
		}
	}
}

// CPUUsage reads the use of CPU.
func (g *Group) CPUUsage(into *stall.Readings) {
	var buffer [128]byte
	if g.mount.V2() {
		setAfter(g.read(g.mount.CPU, "cpu.stat", buffer[:]), "usage_usec ", stall.CPUUsage, into)
	} else if nanoseconds, ok := number(g.read(g.mount.CPU, "cpuacct.usage", buffer[:])); ok {
		into.Set(stall.CPUUsage, nanoseconds/1000)
	}
}

// MemoryUsage reads the use of memory.
func (g *Group) MemoryUsage(into *stall.Readings) {
	var buffer [32]byte
	file := "memory.usage_in_bytes"
	if g.mount.V2() {
		file = "memory.current"
	}
	setAfter(g.read(g.mount.Memory, file, buffer[:]), "", stall.MemoryUsage, into)
}

// MemoryActivity reads refaults, idle page cache and limit events. It makes the kernel add up its statistics,
// on some kernels for the whole node, so it is for cgroups that show signs of trouble.
func (g *Group) MemoryActivity(into *stall.Readings) {
	var buffer [4096]byte
	statistics := g.read(g.mount.Memory, "memory.stat", buffer[:])
	if files, ok := valueAfter(statistics, "workingset_refault_file "); ok {
		swapped, _ := valueAfter(statistics, "workingset_refault_anon ")
		into.Set(stall.Refaults, files+swapped)
	}
	setAfter(statistics, "\ninactive_file ", stall.InactiveFile, into)
	if g.mount.V2() {
		events := g.read(g.mount.Memory, "memory.events", buffer[:])
		setAfter(events, "high ", stall.HighEvents, into)
		setAfter(events, "max ", stall.MaxEvents, into)
	}
}

// Burst reads how much unused quota the cgroup may save up.
func (g *Group) Burst() time.Duration {
	var buffer [32]byte
	file := "cpu.cfs_burst_us"
	if g.mount.V2() {
		file = "cpu.max.burst"
	}
	microseconds, _ := number(g.read(g.mount.CPU, file, buffer[:]))
	return time.Duration(microseconds) * time.Microsecond
}

// Weight reads cpu.weight, or returns 0.
func (g *Group) Weight() int64 {
	var buffer [32]byte
	weight, _ := number(g.read(g.mount.CPU, "cpu.weight", buffer[:]))
	return weight
}

// SchedulesTasks says whether the CPU scheduler has tasks directly in a cgroup that has children.
// On v1 any cgroup may; on v2 one whose children lack the cpu controller has theirs.
func (g *Group) SchedulesTasks() bool {
	var buffer [128]byte
	if g.mount.V2() {
		return !lists(g.read(g.mount.CPU, "cgroup.subtree_control", buffer[:]), "cpu")
	}
	return len(g.read(g.mount.CPU, "tasks", buffer[:])) > 0
}
