//go:build e2e && guest

package kernel

import (
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func TestGarbageCollectorIsNamedAsTheSpender(t *testing.T) {
	w, g := watch(t), newGroup(t, 0)
	java := shell(g.enter() + "exec java -Xint -Xmx32m -XX:+UseParallelGC -XX:ParallelGCThreads=2 -XX:-UsePerfData -cp " + *programs + " Churn")
	out, err := java.StdoutPipe()
	lab.Check(t, err)
	lab.Background(t, java)
	asking := w.ask(t, "--threads", "--cgroup", string(g))
	lab.AwaitLine(t, out, "(ready)")
	g.limit(t, 20*time.Millisecond, 100*time.Millisecond)
	time.Sleep(3 * time.Second)
	checkSpender(t, asking.trace(g), "java/GC Thread")
}
