package resize

import (
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// A reason for a skip is repeated no more often than Events expire.
const noticeInterval = time.Hour

const normal, warning = false, true

// topic is something that is said or tried no more than once in a while.
type topic struct {
	place
	name string
}

func (r *round) isHeld(t topic) bool { return r.now.Wall.Before(r.holds[t]) }

func (r *round) hold(t topic, d time.Duration) {
	if r.holds == nil {
		r.holds = map[topic]time.Time{}
	}
	r.holds[t] = r.now.Wall.Add(d)
}

// isNews says whether a topic is free, and if so holds it.
func (r *round) isNews(t topic, d time.Duration) bool {
	if r.isHeld(t) {
		return false
	}
	r.hold(t, d)
	return true
}

func (r *round) dropOldHolds() {
	maps.DeleteFunc(r.holds, func(_ topic, until time.Time) bool { return r.now.Wall.After(until) })
}

func (r *round) complain(what string, err error) {
	if r.isNews(topic{name: what}, longWait) {
		r.Log.Error(what, "error", err)
	}
}

// reportSkip is for a container that needs more, and will not get it until something changes.
func (r *round) reportSkip(c candidate, d Decision) {
	r.standings = append(r.standings, Standing{Name: nameOf(c.pod, c.container.Name), Resource: d.Resource, Obstacle: d.Code})
	if !r.isNews(topic{place{c.pod.UID, d.Target}, d.Text}, noticeInterval) {
		return
	}
	trouble := "is throttled"
	if d.Resource == kube.Memory {
		trouble = "stalls at its memory limit"
	}
	r.notify(c.pod, c.container.Name, d.Resource, "RaiseSkipped", warning, fmt.Sprintf("Container %s %s, and was not resized: %s", c.container.Name, trouble, d.Text))
}

// reportUnresizable tells an owner who opted in, before there is any harm, that nothing would be done about it.
func (r *round) reportUnresizable(pod *kube.Pod, container string, obstacle Obstacle) {
	if obstacle == (Obstacle{}) || !r.isNews(topic{place{pod.UID, kube.Target{Container: container}}, obstacle.Text}, noticeInterval) {
		return
	}
	subject := "The pod"
	if container != "" {
		subject = "Container " + container
	}
	r.record(pod, kube.Notice{Container: container, Reason: "ResizeSkipped", Message: subject + " is not resized: " + obstacle.Text})
}

func (r *round) notify(pod *kube.Pod, container string, resource kube.Resource, what string, isWarning bool, message string) {
	prefix := "CPULimit"
	if resource == kube.Memory {
		prefix = "MemoryLimit"
	}
	r.record(pod, kube.Notice{Container: container, Reason: prefix + what, Message: message, Warning: isWarning})
}

func (r *round) record(pod *kube.Pod, notice kube.Notice) {
	level := slog.LevelInfo
	if notice.Warning {
		level = slog.LevelWarn
	}
	notice.Message = stall.Printable(notice.Message) // it may quote an annotation
	r.Log.Log(r.ctx, level, notice.Message, "namespace", pod.Namespace, "pod", pod.Name)
	if err := r.Cluster.Notify(r.ctx, pod, notice); err != nil {
		r.complain("could not record an Event", err)
	}
}
