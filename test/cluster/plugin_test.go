//go:build e2e

package cluster

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func (s *site) servesThePlugin(t *testing.T) {
	if text := s.ask(t, "explain", "deployment/web"); strings.Count(text, "is throttled: it stood still") != 2 || strings.Contains(text, "twin") {
		t.Errorf("want the verdict on both replicas:\n%s", text)
	}
	for args, want := range map[string]int{"-l app=web": 2, "deploy web": 2, "twin": 1, "": 6, "node/node -c daemon": 1, "-n throttle-trace --context lab": 1} {
		if got := len(s.explain(t, strings.Fields(args)...)); got != want {
			t.Errorf("explain %s: %d containers, want %d", args, got, want)
		}
	}
	if ranking := s.ask(t, "top", "-A"); !regexp.MustCompile(`default/web-.* throttled\n(?s:.*)default/twin/app .* healthy`).MatchString(ranking) {
		t.Errorf("top:\n%s", ranking)
	}
	s.streamsPromptly(t)

	dir := t.TempDir()
	s.ask(t, "record", "deployment/web", "--duration=4s", "-w", dir+"/web.trace")
	s.ask(t, "report", "deployment/web", "-w", dir+"/web.html")
	if recorded := s.explain(t, "--from="+dir+"/web.trace"); len(recorded) != 2 || recorded[0].Verdict != advice.Throttled || strings.Count(lab.Read(t, dir+"/web.html"), `"name":"default/web-`) != 2 {
		t.Errorf("recorded: %+v", recorded)
	}

	// A third replica is on a node that has no daemon.
	s.create(t, bursty("stray", func(p *pod) {
		p.Spec.NodeName, p.Labels["app"], p.Spec.TerminationGracePeriodSeconds = "other", "web", new(int64(0))
	}))
	for _, args := range [][]string{{"explain"}, {"--duration=3s"}} {
		said, err := s.plugin(append(args, "-l", "app=web")...).CombinedOutput()
		if err != nil || !strings.Contains(string(said), "node other did not answer") || !strings.Contains(string(said), "default/web-") {
			t.Errorf("%v\n%s", err, said)
		}
	}
}

// streamsPromptly allows for the difference between the two machines' clocks.
func (s *site) streamsPromptly(t *testing.T) {
	stream := s.plugin("deployment/web", "-o=json", "--duration=8s")
	out, err := stream.StdoutPipe()
	lab.Check(t, err)
	lab.Check(t, stream.Start())
	var delays []time.Duration
	for decoder := json.NewDecoder(out); ; {
		var line view.Line
		if decoder.Decode(&line) != nil {
			break
		} else if line.Event == "period" {
			delays = append(delays, time.Since(line.Time))
		}
	}
	lab.Check(t, stream.Wait())
	if slices.Sort(delays); len(delays) < 20 {
		t.Fatalf("%d stalled periods", len(delays))
	}
	ahead := s.nodeClockAhead(t)
	t.Logf("stalls came %v after their period's end at the median, and %v at most", delays[len(delays)/2]+ahead, delays[len(delays)-1]+ahead)
}

// nodeClockAhead is by the quickest of a few round trips.
func (s *site) nodeClockAhead(t *testing.T) (ahead time.Duration) {
	for best, tries := time.Hour, 0; tries < 5; tries++ {
		before := time.Now()
		there, err := time.Parse(time.RFC3339Nano, s.Node.Run(t, "date -u +%FT%T.%NZ"))
		if lab.Check(t, err); time.Since(before) < best {
			best = time.Since(before)
			ahead = there.Sub(before.Add(best / 2))
		}
	}
	return ahead
}

func (s *site) letsViewersOnlyView(t *testing.T) {
	s.Kubectl(t, "create", "serviceaccount", "sre")
	s.Kubectl(t, "create", "role", "view", "--verb=get,list", "--resource=pods,deployments.apps")
	s.Kubectl(t, "create", "rolebinding", "view", "--role=view", "--serviceaccount=default:sre")
	s.Kubectl(t, "config", "set-credentials", "sre", "--token="+s.Kubectl(t, "create", "token", "sre"))
	s.Kubectl(t, "config", "set-context", "sre", "--cluster=lab", "--user=sre")
	if said, err := s.plugin("--context=sre", "explain", "deployment/web").CombinedOutput(); err == nil || !strings.Contains(string(said), "needs the Role throttle-trace-viewer") {
		t.Errorf("without the Role: %v\n%s", err, said)
	}
	s.Kubectl(t, inNamespace, "create", "rolebinding", "sre", "--role=throttle-trace-viewer", "--serviceaccount=default:sre")
	s.Await(t, "the right", "--context=sre", inNamespace, "auth", "can-i", "list", "pods")
	if got := s.explain(t, "--context=sre", "deployment/web"); len(got) != 2 {
		t.Errorf("%+v", got)
	}
}

func (s *site) tellsOfAPodThatHasGone(t *testing.T) {
	s.Kubectl(t, "delete", "deployment", "web")
	s.killDaemon(t, "")
	var verdicts []advice.Verdict
	for _, report := range slices.Concat(s.explain(t, "troubled", "--since=1h"), s.explain(t, "deployment/web", "--since=1h")) {
		verdicts = append(verdicts, report.Verdict)
	}
	if len(verdicts) < 4 || verdicts[0] != advice.OOMKilled || verdicts[2] != advice.Throttled || verdicts[3] != advice.Throttled {
		t.Errorf("the verdicts are %v", verdicts)
	}
	story := s.ask(t, "explain", "troubled", "-c", "leaking", "--since=1h")
	if t.Log("\n" + story); !strings.Contains(story, "was OOM-killed") || !strings.Contains(story, "CPU stall") {
		t.Error("want the kill, and the throttling before it")
	}
	if lines := s.ask(t, "troubled", "--since=1h"); !strings.Contains(lines, "OOM kill") || !strings.Contains(lines, "░") {
		t.Errorf("the stream:\n%s", lines)
	}
}
