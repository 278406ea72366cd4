//go:build e2e

package kernel

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func explain(t *testing.T, args ...string) view.Report {
	var reports []view.Report
	lab.Check(t, json.Unmarshal([]byte(lab.Output(t, throttleTrace(t, append([]string{"explain", "-o=json"}, args...)...))), &reports))
	if len(reports) != 1 {
		t.Fatalf("%+v", reports)
	}
	return reports[0]
}

// runJob returns what the job saw, and the report at its end.
func runJob(t *testing.T, job string, flags ...string) (result workload.Result, report view.Report) {
	args := append(append([]string{"run", "--quiet", "-o=json"}, flags...), program(t, "job"))
	stdout, stderr, _ := finish(t, throttleTrace(t, append(args, strings.Fields(job)...)...))
	lab.Check(t, json.Unmarshal([]byte(stdout), &result))
	lab.Check(t, json.Unmarshal([]byte(stderr), &report))
	return result, report
}

func TestOnHardwareAdviceFromARunHolds(t *testing.T) {
	const job, every = "-work 40ms -every 530ms -for 5s", 530 * time.Millisecond
	recording := t.TempDir() + "/run.trace"
	result, live := runJob(t, job, "--cpu-limit=130m", "--record="+recording)
	replayed := explain(t, "--from="+recording)
	if replayed.Event = live.Event; !reflect.DeepEqual(replayed, live) || live.Verdict != advice.Throttled {
		t.Errorf("live %+v\nreplayed %+v", live, replayed)
	}
	// The bound is for bursts of 40 ms in all. On some machines Go's runtime adds a fifth to the work.
	const exact = job + " -all-in"
	_, advised := runJob(t, exact, "--cpu-limit=130m")
	if _, cured := runJob(t, exact, fmt.Sprintf("--cpu-limit=%dm", advised.Suggested)); cured.Verdict != advice.Healthy || advised.Suggested > 500 {
		t.Errorf("at the suggested %dm: %+v", advised.Suggested, cured)
	}

	// All of a burst's latency but its work is stall.
	log := "start,latency_ms\n"
	for i, latency := range result.Latencies {
		due := time.Unix(0, int64(result.Ran.Start)).Add(time.Duration(i) * every)
		log += fmt.Sprintf("%s,%f\n", due.Format(time.RFC3339Nano), latency.Seconds()*1000)
	}
	for _, at := range explain(t, "--from="+recording, "--requests="+lab.Write(t, t.TempDir()+"/log.csv", log)).Requests.Percentiles {
		within(t, fmt.Sprintf("p%d's stall, and its latency less its work", at.Percentile), duration(at.StallSeconds), duration(at.LatencySeconds)-40*time.Millisecond, 0.05)
	}
}

func TestOnHardwareEverySourceExplainsAlike(t *testing.T) {
	w, g := watch(t), newGroup(t, 200)
	g.start(t, false, "-work 10ms")
	cgroup, recording := "--cgroup="+string(g), t.TempDir()+"/node.trace"
	alone := explain(t, cgroup, "--socket=/no-such-socket", "--duration=4s")
	lab.Output(t, throttleTrace(t, "record", cgroup, "--socket="+w.socket, "--duration=4s", "-w", recording))
	for source, report := range map[string]view.Report{"alone": alone, "recorded": explain(t, "--from="+recording), "daemon": explain(t, cgroup, "--socket="+w.socket)} {
		if report.Verdict != advice.SaturatedCPU || report.Suggested != 0 || len(report.WhatIf) > 0 {
			t.Errorf("%s: %+v", source, report)
		}
		within(t, source+": stall, and four fifths of the time", duration(report.CPUStallSeconds), duration(report.WallSeconds)*4/5, 0.1)
	}
	checkRefusal(t, throttleTrace(t, "run", "--cpu-limit=1", "--record="+recording, "true"), "exists")
}
