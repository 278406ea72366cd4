package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// After these errors nothing has changed. After any other, a resize may or may not have arrived.
var (
	ErrRefused  = errors.New("the API server refused")
	ErrConflict = errors.New("the pod has changed or gone since it was read")
)

// Rehearse asks the API server what a resize would do, and changes nothing. It also fails if
// admission would change more than was asked: a LimitRange adds its defaults to other
// containers, and a limit that was added can never be removed.
func (c connection) Rehearse(ctx context.Context, pod *Pod, change Change) error {
	var answer corev1.Pod
	if err := classify(c.resizeRequest(pod, change).Param("dryRun", metav1.DryRunAll).Do(ctx).Into(&answer)); err != nil {
		return err
	}
	after := podFacts(&answer)
	for _, target := range pod.Targets() {
		want := pod.Amount(target)
		if target == change.Target {
			want = change.To
		}
		if after.Amount(target) != want {
			return fmt.Errorf("%w to do only what was asked: a LimitRange or webhook would also set %s", ErrRefused, target)
		}
	}
	return nil
}

// Resize asks for a change in place. It changes nothing if the pod was replaced, or the
// target changed, since the facts were read.
func (c connection) Resize(ctx context.Context, pod *Pod, change Change) error {
	return classify(c.resizeRequest(pod, change).Do(ctx).Error())
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

func (c *Container) list() string {
	if c.Init || c.Sidecar {
		return "initContainers"
	}
	return "containers"
}

func (c connection) resizeRequest(pod *Pod, change Change) *rest.Request {
	at, written := "/spec", pod.spec.Resources
	operations := []patchOperation{{"test", "/metadata/uid", pod.UID}}
	if container := pod.Container(change.Container); container != nil {
		specs := pod.spec.Containers
		if container.Init || container.Sidecar {
			specs = pod.spec.InitContainers
		}
		index := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == container.Name })
		at, written = fmt.Sprintf("/spec/%s/%d", container.list(), index), &specs[index].Resources
	}
	replace := func(field string, old corev1.ResourceList, value int64) {
		path, was := fmt.Sprintf("%s/resources/%s/%s", at, field, change.Resource), old[corev1.ResourceName(change.Resource)]
		operations = append(operations, patchOperation{"test", path, was.String()}, patchOperation{"replace", path, change.Resource.quantity(value).String()})
	}
	if replace("limits", written.Limits, change.To.Limit); change.MovesRequest() {
		replace("requests", written.Requests, change.To.Request)
	}
	patch, _ := json.Marshal(operations) // it holds only strings
	return c.api.Patch(types.JSONPatchType).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("resize").
		Param("fieldManager", c.manager).Timeout(requestTimeout).Body(patch)
}

func classify(err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err
	}
	code, details := status.ErrStatus.Code, status.ErrStatus.Details
	switch {
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests:
		return err
	// A failed test of a patch is Invalid, as a bad value is, but names no field.
	case code == http.StatusUnprocessableEntity && (details == nil || len(details.Causes) == 0):
		return ErrConflict
	// Without a name, what was not found is the subresource: the cluster cannot resize.
	case code == http.StatusConflict || (code == http.StatusNotFound && details != nil && details.Name != ""):
		return ErrConflict
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}
