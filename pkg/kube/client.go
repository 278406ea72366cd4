package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

const (
	component      = "throttle-trace"
	requestTimeout = 10 * time.Second
)

// ErrRefused marks an error that the API server answered with, so that nothing was changed.
var ErrRefused = errors.New("the API server refused")

// Client is one node's view of the API.
type Client struct {
	core      typedcorev1.CoreV1Interface
	node      string
	pods      listers.PodLister
	reflector *cache.Reflector
}

// NewClient returns a client for the pods of a node that match a label selector. With no
// kubeconfig it uses the pod's service account.
func NewClient(kubeconfig, node, selector string) (*Client, error) {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(rest.AddUserAgent(config, component))
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	source := cache.NewFilteredListWatchFromClient(core.RESTClient(), "pods", metav1.NamespaceAll, func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = fields.OneTermEqualSelector("spec.nodeName", node).String(), selector
	})
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	return &Client{core: core, node: node, pods: listers.NewPodLister(store), reflector: cache.NewReflector(source, &corev1.Pod{}, store, 0)}, nil
}

func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("read --kubeconfig: %w", err)
		}
		return config, nil
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("no Kubernetes credentials: give --kubeconfig, or run in a pod with a service account token (%w)", err)
	}
	return config, nil
}

// Run keeps the one watch open until ctx ends.
func (c *Client) Run(ctx context.Context, log *slog.Logger) {
	klog.SetSlogLogger(log)
	c.reflector.RunWithContext(ctx)
}

// Pods returns the pods as the watch last saw them, and false until it has seen them all.
func (c *Client) Pods() ([]Pod, bool) {
	if c.reflector.LastSyncResourceVersion() == "" {
		return nil, false
	}
	pods, _ := c.pods.List(labels.Everything()) // it reads only memory
	facts := make([]Pod, len(pods))
	for i, pod := range pods {
		facts[i] = podFacts(pod)
	}
	return facts, true
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value"`
}

// SetCPULimit asks for a container's CPU limit to be changed in place. It changes nothing if
// the pod was replaced, or the limit changed, since the facts were read.
func (c *Client) SetCPULimit(ctx context.Context, pod *Pod, container *Container, millicores int64) error {
	at := fmt.Sprintf("/spec/containers/%d", container.index)
	patch, err := json.Marshal([]patchOperation{
		{"test", "/metadata/uid", pod.UID},
		{"test", at + "/name", container.Name},
		{"test", at + "/resources/limits/cpu", container.cpuLimit},
		{"replace", at + "/resources/limits/cpu", resource.NewMilliQuantity(millicores, resource.DecimalSI).String()},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = c.core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: component}, "resize")
	if status := new(apierrors.StatusError); errors.As(err, &status) && status.ErrStatus.Code < 500 {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

// Notice is an Event on a pod's container.
type Notice struct {
	Container       string
	Reason, Message string
	Warning         bool
}

// Notify records an Event.
func (c *Client) Notify(ctx context.Context, pod *Pod, notice Notice) error {
	kind, now := corev1.EventTypeNormal, metav1.Now()
	if notice.Warning {
		kind = corev1.EventTypeWarning
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.core.Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID),
			FieldPath: "spec.containers{" + notice.Container + "}",
		},
		Type: kind, Reason: notice.Reason, Message: notice.Message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: corev1.EventSource{Component: component, Host: c.node},
	}, metav1.CreateOptions{})
	return err
}
