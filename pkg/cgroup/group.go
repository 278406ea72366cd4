package cgroup

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Group reads the files of one cgroup through descriptors that it holds until Close.
// What it cannot read is unknown. It is for one goroutine.
type Group struct {
	mount *Mount
	path  string
	held  []heldFile
}

type heldFile struct {
	name string
	fd   int
}

// Group returns a reader for the cgroup at a path below the mount.
func (m *Mount) Group(path string) Group { return Group{mount: m, path: path} }

// Close releases the descriptors. The next read opens them again.
func (g *Group) Close() {
	for _, file := range g.held {
		_ = unix.Close(file.fd)
	}
	g.held = nil
}

// read returns the start of a file, or nil.
func (g *Group) read(top, name string, buffer []byte) []byte {
	fd := g.open(top, name)
	if fd < 0 {
		return nil
	}
	n, err := unix.Pread(fd, buffer, 0)
	if err != nil {
		return nil
	}
	return buffer[:n]
}

func (g *Group) open(top, name string) int {
	for _, file := range g.held {
		if file.name == name {
			return file.fd
		}
	}
	fd, err := unix.Open(filepath.Join(top, g.path, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	g.held = append(g.held, heldFile{name, fd})
	return fd
}

// Limit reads the cgroup's own limits. It returns false if the cgroup is gone.
func (g *Group) Limit() (limit stall.Limit, exists bool) {
	var buffer [64]byte
	m := g.mount
	if m.V2() {
		limit.CPU = parseCPUMax(g.read(m.CPU, "cpu.max", buffer[:]))
		limit.MemoryMax = parseMemoryLimit(g.read(m.Memory, "memory.max", buffer[:]))
		limit.MemoryHigh = parseMemoryLimit(g.read(m.Memory, "memory.high", buffer[:]))
	} else {
		quota, _ := number(g.read(m.CPU, "cpu.cfs_quota_us", buffer[:]))
		period, _ := number(g.read(m.CPU, "cpu.cfs_period_us", buffer[:]))
		limit.CPU = bandwidth(quota, period)
		limit.MemoryMax = parseMemoryLimit(g.read(m.Memory, "memory.limit_in_bytes", buffer[:]))
	}
	// A file that cannot be read looks like no limit, so tell the two apart.
	if !limit.CPU.Limited() {
		return limit, unix.Access(filepath.Join(m.CPU, g.path), unix.F_OK) == nil
	}
	return limit, true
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

// Usage reads the use of CPU and memory.
func (g *Group) Usage(into *stall.Readings) {
	var buffer [128]byte
	m := g.mount
	memoryFile := "memory.usage_in_bytes"
	if m.V2() {
		memoryFile = "memory.current"
		if used, ok := valueAfter(g.read(m.CPU, "cpu.stat", buffer[:]), "usage_usec "); ok {
			into.Set(stall.CPUUsage, used)
		}
	} else if nanoseconds, ok := number(g.read(m.CPU, "cpuacct.usage", buffer[:])); ok {
		into.Set(stall.CPUUsage, nanoseconds/1000)
	}
	if used, ok := number(g.read(m.Memory, memoryFile, buffer[:])); ok {
		into.Set(stall.MemoryUsage, used)
	}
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
