package resize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// retryTime is the rest after a call to the API that got no answer.
const retryTime = 10 * time.Second

// consider decides on a need, and acts on that.
func (r *round) consider(c candidate) {
	known := r.caseOf(c)
	d := r.Policy.decide(known, c.need)
	at := place{c.pod.UID, d.Target}
	if d.raises() && d.MovesRequest() {
		d.Obstacle = r.autoscalerObstacle(c.pod, at)
	}
	switch {
	case d.Obstacle != Obstacle{}:
		r.reportSkip(c, d)
	case !d.raises():
	case r.Recommend:
		if r.isNews(topic{at, "recommend"}, cmp.Or(r.Policy.Cooldown, longWait)) {
			r.count(outcomeRecommended)
			r.notify(c.pod, c.container.Name, d.Resource, "RaiseRecommended", normal, fmt.Sprintf("Would raise %s: %s%s", d.Change, c.need.story, forecast(c.need.predicted(d.Change))))
		}
	case r.Journal.raisesSince(r.now.Wall.Add(-time.Minute)) < r.Policy.PerMinute && !r.isHeld(topic{name: "api"}) && !r.isHeld(topic{at, "raise"}):
		r.raise(c, entryFor(c.pod, d.Target, known.Entries), d.Change, forgotten(c.pod, known.Entries))
	}
}

// autoscalerObstacle reads HPAs only when about to act, since a watch from every node would be dear.
func (r *round) autoscalerObstacle(pod *kube.Pod, at place) Obstacle {
	found := Obstacle{"hpa", "an HPA scales it on utilisation, and would take a higher request for less load"}
	unknown := Obstacle{"hpa-unknown", "its namespace's HPAs could not be read, and a higher request could mislead one"}
	for _, obstacle := range []Obstacle{found, unknown} {
		if r.isHeld(topic{at, obstacle.Code}) {
			return obstacle
		}
	}
	if r.isHeld(topic{at, "no-hpa"}) {
		return Obstacle{}
	}
	switch scaler, err := r.Cluster.Autoscaler(r.ctx, pod, at.Resource); {
	case err != nil:
		r.complain("could not read HPAs", err)
		r.hold(topic{at, unknown.Code}, shortWait)
		return unknown
	case scaler != nil:
		r.hold(topic{at, found.Code}, longWait)
		return found
	}
	r.hold(topic{at, "no-hpa"}, time.Minute)
	return Obstacle{}
}

func (n *need) predicted(change kube.Change) *float64 {
	if n.predict == nil {
		return nil
	}
	return new(n.predict(change))
}

func forecast(predicted *float64) string {
	if predicted == nil {
		return ""
	}
	return fmt.Sprintf("; %.1f%% is predicted", 100**predicted)
}

// raise rehearses first, which also proves that the facts are fresh. Nothing is sent that the journal lacks.
func (r *round) raise(c candidate, e Entry, change kube.Change, forgotten bool) {
	err := r.Cluster.Rehearse(r.ctx, c.pod, change)
	if err != nil && !errors.Is(err, kube.ErrRefused) {
		r.fail(c, change, err)
		return
	}
	e.Change, e.Time, e.Generation, e.Harmed = change, r.now.Wall, c.pod.Generation, c.container.Name
	e.Before, e.Predicted = c.need.stall, c.need.predicted(change)
	if err == nil {
		e.State, e.Original, e.Forgotten = Intended, cmp.Or(e.Original, change.From), e.Forgotten || forgotten
		e.Raises = append(slices.Clone(e.Raises[max(0, len(e.Raises)-quickRaises+1):]), e.Time)
		if err = r.Journal.put(e); err != nil {
			r.hold(topic{place{e.PodUID, e.Target}, "raise"}, longWait)
			r.fail(c, change, err)
			return
		}
		err = r.Cluster.Resize(r.ctx, c.pod, change)
	}
	switch {
	case err == nil:
		r.advance(c.pod, e, Accepted, c.need.story+forecast(e.Predicted))
		return
	case errors.Is(err, kube.ErrRefused):
		e.Setbacks++
		fallthrough
	case errors.Is(err, kube.ErrConflict):
		if e.State = Refused; !r.write(e) {
			r.hold(topic{place{e.PodUID, e.Target}, "raise"}, longWait)
		}
	}
	r.fail(c, change, err)
}

func (r *round) fail(c candidate, change kube.Change, err error) {
	at, outcome := place{c.pod.UID, change.Target}, outcomeFailed
	switch {
	case errors.Is(err, kube.ErrConflict):
		r.count(outcomeConflict)
		r.hold(topic{at, "raise"}, retryTime)
		return
	case errors.Is(err, kube.ErrRefused):
		outcome = outcomeRefused
	default:
		r.hold(topic{name: "api"}, retryTime)
	}
	if r.count(outcome); r.isNews(topic{at, outcome}, longWait) {
		r.notify(c.pod, c.container.Name, change.Resource, "RaiseFailed", warning, fmt.Sprintf("Could not raise %s: %v", change, err))
	}
}
