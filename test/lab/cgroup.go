package lab

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// Cgroup is the directory of a cgroup that a test made. It is read with none of the product's code.
type Cgroup string

// MakeCgroup makes a cgroup that is removed when the test ends.
func MakeCgroup(t testing.TB, dir string) Cgroup {
	Check(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() {
		Await(t, "the removal of "+dir, time.Minute, func() bool {
			err := os.Remove(dir)
			return err == nil || os.IsNotExist(err)
		})
	})
	return Cgroup(dir)
}

// Exists says whether there is such a file.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// V2 says which version of cgroups it is on.
func (c Cgroup) V2() bool { return Exists(string(c) + "/cgroup.controllers") }

// Set writes to one of its files.
func (c Cgroup) Set(t testing.TB, file, value string) {
	t.Helper()
	Check(t, os.WriteFile(string(c)+"/"+file, []byte(value), 0))
}

// Limit sets its CPU limit.
func (c Cgroup) Limit(t testing.TB, quota, period time.Duration) {
	if c.V2() {
		c.Set(t, "cpu.max", fmt.Sprint(quota.Microseconds(), period.Microseconds()))
		return
	}
	if Counter(t, string(c)+"/cpu.cfs_period_us", "") != period.Microseconds() {
		c.Set(t, "cpu.cfs_period_us", fmt.Sprint(period.Microseconds()))
	}
	c.Set(t, "cpu.cfs_quota_us", fmt.Sprint(quota.Microseconds()))
}

// Periods is the kernel's count.
func (c Cgroup) Periods(t testing.TB) int64 { return Counter(t, string(c)+"/cpu.stat", "^nr_periods ") }

// Throttled is the kernel's sum over CPUs.
func (c Cgroup) Throttled(t testing.TB) time.Duration {
	if c.V2() {
		return time.Duration(Counter(t, string(c)+"/cpu.stat", "^throttled_usec ")) * time.Microsecond
	}
	return time.Duration(Counter(t, string(c)+"/cpu.stat", "^throttled_time "))
}

// Counter reads the number that follows pattern in a file.
func Counter(t testing.TB, file, pattern string) int64 {
	t.Helper()
	value, found := numberAfter(Read(t, file), pattern)
	if !found {
		t.Fatalf("%s has no %q", file, pattern)
	}
	return value
}

func numberAfter(text, pattern string) (int64, bool) {
	match := regexp.MustCompile(`(?m)` + pattern + `(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	value, err := strconv.ParseInt(match[1], 10, 64)
	return value, err == nil
}
