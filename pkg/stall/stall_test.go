package stall

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestSetAgreesWithABitmap(t *testing.T) {
	const size = 60
	intervals := rapid.Custom(func(t *rapid.T) Interval {
		return Interval{Time(rapid.IntRange(0, size).Draw(t, "start")), Time(rapid.IntRange(0, size).Draw(t, "end"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		var (
			set  Set
			bits [size]bool
		)
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			i, add := intervals.Draw(t, "interval"), rapid.Bool().Draw(t, "add")
			if add {
				set.Add(i)
			} else {
				set.Remove(i)
			}
			for at := i.Start; at < i.End; at++ {
				bits[at] = add
			}
		}
		for at, want := range bits {
			if got := set.Overlap(Interval{Time(at), Time(at + 1)}) == 1; got != want {
				t.Fatalf("%v at %d: %v", set, at, got)
			}
		}
		for n, member := range set {
			if member.Length() == 0 || (n > 0 && set[n-1].End >= member.Start) {
				t.Fatalf("%v has empty or touching members", set)
			}
		}
	})
}

func TestPrintableIsSafeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		text := Printable(name)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) || Printable(text) != text {
			t.Fatalf("%q became %q", name, text)
		}
	})
	if name := `/system.slice/café\x2d1.service`; Printable(name) != name {
		t.Errorf("%q was changed", name)
	}
}

func TestFilter(t *testing.T) {
	entity := &Identity{Name: Name{Namespace: "shop", Pod: "api", Container: "app"}, Path: "/pods/one/app"}
	for filter, want := range map[Filter]bool{
		{}: true, {Cgroup: "/"}: true, {Cgroup: "/pods/one"}: true, {Cgroup: "/pods/one/app"}: true, {Namespace: "shop", Pod: "api"}: true,
		{Cgroup: "/pods/on"}: false, {Pod: "ap"}: false, {Pod: "api", Container: "sidecar"}: false, {Namespace: "default"}: false,
	} {
		if filter.Matches(entity) != want {
			t.Errorf("%+v: want %v", filter, want)
		}
	}
}

func TestTighterIgnoresWhatIsUnlimited(t *testing.T) {
	half, quarter := Bandwidth{50 * time.Millisecond, 100 * time.Millisecond}, Bandwidth{250 * time.Millisecond, time.Second}
	got := Limit{CPU: half, MemoryMax: 9}.Tighter(Limit{MemoryHigh: 5}).Tighter(Limit{CPU: quarter, MemoryMax: 12})
	if want := (Limit{CPU: quarter, MemoryMax: 9, MemoryHigh: 5}); got != want {
		t.Errorf("got %+v", got)
	}
}
