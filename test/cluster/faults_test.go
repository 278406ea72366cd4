//go:build e2e

package cluster

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

// ambush is a webhook that kills the daemon while the API server has one of its calls in hand.
type ambush struct {
	site *site
	mu   sync.Mutex
	// at holds the calls still to be struck, such as "api rehearsal 1" and "api patch 2".
	at    map[string]strike
	calls map[string]int
}

type strike struct {
	// lands lets the patch through, and the daemon never hears of it.
	lands bool
}

func (a *ambush) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(r.Body).Decode(&review) != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	call := review.Request.Name + map[bool]string{true: " rehearsal", false: " patch"}[*review.Request.DryRun]
	a.calls[call]++
	call = fmt.Sprint(call, " ", a.calls[call])
	blow, struck := a.at[call]
	if delete(a.at, call); blow.lands {
		_, _ = a.site.Node.Exec(guestapi.Request{Script: "pid=" + daemonPID + "; kill -STOP $pid; (sleep 2; kill -9 $pid) >/dev/null 2>&1 &"})
	} else if struck {
		_, _ = a.site.Node.Exec(guestapi.Request{Script: "kill -9 " + daemonPID})
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: !struck || blow.lands}
	_ = json.NewEncoder(w).Encode(review)
}

func (a *ambush) left() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.at)
}

func (s *site) setAmbush(t *testing.T, at map[string]strike) *ambush {
	a := &ambush{site: s, at: at, calls: map[string]int{}}
	server := httptest.NewTLSServer(a)
	t.Cleanup(server.Close)
	s.Apply(t, fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ambush}
webhooks:
  - name: ambush.example.org
    clientConfig: {url: %q, caBundle: %s}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`, server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	t.Cleanup(func() { s.Kubectl(t, "delete", "validatingwebhookconfiguration", "ambush") })
	return a
}

// A raise that was measured and fell short may be followed by another, so those are not counted.
func (s *site) checkRaisedOnceUntilMeasured(t *testing.T, name string) {
	s.awaitEvent(t, name, 2*time.Minute, "CPULimitRaiseVerified", "from 130m")
	// An Event comes a moment after its patch.
	s.Until(t, "one patch of "+name+" before its raise was measured", 15*time.Second, func() bool {
		_, later, _ := strings.Cut(s.events(t, name), "CPULimitRaiseVerified")
		return s.get(t, name).patches()-strings.Count(later, "CPULimitRaised:") == 1
	})
}

func (s *site) raisesOnceThroughFaults(t *testing.T) {
	requests, heavy := annotated("allow", "requests"), doing("-work=80ms", "-every=1013ms")
	// The node has two CPUs to request. The first Guaranteed pod's raise is more than that, and the second's more than is left.
	s.create(t, bursty("rehearsed", optedIn, paused), bursty("unsent", optedIn, paused), bursty("unanswered", optedIn, paused),
		bursty("infeasible", optedIn, paused, heavy, guaranteed, requests, withContainer("large", amounts("1500m", "16Mi"), "-paused")),
		bursty("deferred", optedIn, paused, heavy, guaranteed, requests),
		bursty("outage", optedIn, paused), bursty("greedy", optedIn, paused, heavy))
	pods := s.pastStartUp(t, "rehearsed", "unsent", "unanswered", "infeasible", "deferred", "outage", "greedy")

	t.Run("kill -9", func(t *testing.T) {
		trap := s.setAmbush(t, map[string]strike{"rehearsed rehearsal 1": {}, "unsent patch 1": {}, "unanswered patch 1": {lands: true}, "infeasible patch 2": {}})
		s.begin(t, pods[:5]...)
		s.Until(t, "every strike", lab.StartTimeout, func() bool { return trap.left() == 0 })
		s.awaitEvent(t, "rehearsed", 2*time.Minute, "CPULimitRaised")
		time.Sleep(3 * time.Second) // for the last strike to fall
		s.killDaemon(t, "")         // before it has measured that raise
		for _, name := range []string{"rehearsed", "unanswered", "unsent"} {
			s.checkRaisedOnceUntilMeasured(t, name)
		}
		s.awaitEvent(t, "deferred", time.Minute, "RaiseWithdrawn", "Deferred")
		s.checkPatches(t, 2, "infeasible", "deferred")
		for _, p := range pods[3:5] {
			if now := s.get(t, p.Name).app().Resources; now.Limits.Cpu().MilliValue() != 130 || now.Requests.Cpu().MilliValue() != 130 || s.read(t, p, "cpu.max") != "13000 100000" {
				t.Errorf("%s has %+v", p.Name, now)
			}
		}
		s.Kubectl(t, "delete", "pods", "rehearsed", "unsent", "unanswered", "infeasible", "deferred", "--wait=false")
	})

	t.Run("API server down", func(t *testing.T) {
		s.WithoutAPIServer(t, func() {
			s.begin(t, pods[5])
			for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(2 * time.Second) {
				if !strings.Contains(s.scrape(), `pod="outage"`) {
					t.Error("a scrape failed")
				}
			}
			if strings.Contains(s.scrape(), `resizes_total{outcome="failed"} 0`) {
				t.Error("the daemon never tried")
			}
		})
		s.awaitEvent(t, "outage", 2*time.Minute, "CPULimitRaised")
	})

	// Four times its limit is not enough for it, so with its journal it would be raised again in 30 s.
	t.Run("journal", func(t *testing.T) {
		s.begin(t, pods[6])
		s.awaitEvent(t, "greedy", 2*time.Minute, "CPULimitRaised", "to 520m")
		for _, fault := range []string{"rm " + stateDir + "/resize-journal.json", "echo '{\"version\": 2, \"entr' >" + stateDir + "/resize-journal.json"} {
			s.killDaemon(t, fault)
			s.Until(t, "harm", time.Minute, func() bool {
				return strings.Contains(s.scrape(), `suggested_cpu_limit_cores{namespace="default",pod="greedy"`)
			})
			time.Sleep(20 * time.Second)
			s.checkPatches(t, 1, "greedy", "outage")
		}
		s.Node.Run(t, "ls "+stateDir+"/resize-journal.json.damaged-*")
	})
}
