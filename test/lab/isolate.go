package lab

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// isolatedVariable is set in a test that runs in its own network namespace. It names a file,
// which that test makes if its guest has died.
const isolatedVariable = "LAB_DIED_MARKER"

// isolate returns true in a copy of the test that has a network namespace to itself. In the
// original it runs that copy, again if its guest died, and returns false.
func isolate(t *testing.T) bool {
	if os.Getenv(isolatedVariable) != "" {
		return true
	}
	var pattern []string
	for part := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(part)+"$")
	}
	marker := t.TempDir() + "/died"
	for range Attempts {
		copied := exec.Command(os.Args[0], append(os.Args[1:], "-test.run="+strings.Join(pattern, "/"))...)
		copied.Env, copied.Stdout, copied.Stderr = append(os.Environ(), isolatedVariable+"="+marker), os.Stdout, os.Stderr
		copied.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		<-Background(t, copied)
		if copied.ProcessState.Success() {
			return false
		}
		if errors.Is(os.Remove(marker), os.ErrNotExist) {
			t.Fatal("failed: see above")
		}
		t.Log("the guest died, which is not a failure of the test; starting again")
	}
	t.Fatalf("%v, %d times", ErrGuestDied, Attempts)
	return false
}

// reportDeath tells the original test if the guest is dead when this one ends.
func reportDeath(t *testing.T, guest *Guest) {
	t.Cleanup(func() {
		if guest.Died() {
			Write(t, os.Getenv(isolatedVariable), "")
		}
	})
}
