package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Process is the id of a running process, and tells what the kernel says it costs.
type Process int

func (p Process) file(name string) string { return fmt.Sprint("/proc/", p, "/", name) }

// CPU is the time that its threads have run.
func (p Process) CPU(t testing.TB) time.Duration {
	const scheduled = 2
	var used unix.Timespec
	Check(t, unix.ClockGettime(int32(^p<<3|scheduled), &used))
	return time.Duration(used.Nano())
}

// Resident is in bytes. kind is VmRSS for all of it, or a part such as RssAnon.
func (p Process) Resident(t testing.TB, kind string) int64 {
	return Counter(t, p.file("status"), "^"+kind+`:\s+`) << 10
}

// descriptors returns the kernel's description of each.
func (p Process) descriptors(t testing.TB) (all []string) {
	files, err := filepath.Glob(p.file("fdinfo/*"))
	Check(t, err)
	for _, file := range files {
		if text, err := os.ReadFile(file); err == nil { // it may have been closed since
			all = append(all, string(text))
		}
	}
	return all
}

// BPF is what a process holds of it.
type BPF struct {
	// RunTime and Runs grow only while the kernel's statistics are on.
	RunTime time.Duration
	Runs    int64
	// MapBytes is the memory of Maps, which has their ids.
	MapBytes int64
	Maps     map[int64]bool
	// Attached has the ids of the programs that are.
	Attached []int64
}

// BPF adds up its programs and maps.
func (p Process) BPF(t testing.TB) BPF {
	held := BPF{Maps: map[int64]bool{}}
	for _, text := range p.descriptors(t) {
		number := func(key string) int64 {
			value, _ := numberAfter(text, "^"+key+`:\s+`)
			return value
		}
		switch {
		case strings.Contains(text, "link_id:"):
			held.Attached = append(held.Attached, number("prog_id"))
		case strings.Contains(text, "run_time_ns:"):
			held.RunTime, held.Runs = held.RunTime+time.Duration(number("run_time_ns")), held.Runs+number("run_cnt")
		case strings.Contains(text, "map_type:") && !held.Maps[number("map_id")]:
			held.Maps[number("map_id")] = true
			held.MapBytes += number("memlock")
		}
	}
	return held
}

// Signal sends it one.
func (p Process) Signal(t testing.TB, signal unix.Signal) { Check(t, unix.Kill(int(p), signal)) }

// AwaitLine returns the first group of the first line that matches, and discards the rest.
func AwaitLine(t testing.TB, r io.Reader, pattern string) string {
	t.Helper()
	var said strings.Builder
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, r) }()
			return match[1]
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("no line matched %q in:\n%s", pattern, &said)
	return ""
}
