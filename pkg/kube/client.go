package kube

import (
	"context"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// Client is one node's view of the API.
type Client struct {
	connection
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
	c, err := connect(config, daemonManager)
	if err != nil {
		return nil, err
	}
	source := cache.NewFilteredListWatchFromClient(c.api, "pods", metav1.NamespaceAll, func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = fields.OneTermEqualSelector("spec.nodeName", node).String(), selector
	})
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	return &Client{connection: c, node: node, pods: listers.NewPodLister(store), reflector: cache.NewReflector(source, &corev1.Pod{}, store, 0)}, nil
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

// Notice is an Event on a pod, or on one of its containers.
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
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: types.UID(pod.UID)}
	if container := pod.Container(notice.Container); container != nil {
		about.FieldPath = "spec." + container.list() + "{" + container.Name + "}"
	}
	return c.api.Post().Namespace(pod.Namespace).Resource("events").Timeout(requestTimeout).Body(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.Name + "-"}, InvolvedObject: about,
		Type: kind, Reason: notice.Reason, Message: notice.Message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: corev1.EventSource{Component: daemonManager, Host: c.node},
	}).Do(ctx).Error()
}
