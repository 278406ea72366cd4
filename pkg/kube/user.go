package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoCluster says that there are no credentials for any cluster.
var ErrNoCluster = errors.New("no kubeconfig, and not in a pod")

// Access picks a cluster as kubectl's flags do. The zero value is kubectl's default, or the pod's own.
type Access struct {
	Kubeconfig, Context string
}

// User is the API with the caller's own credentials.
type User struct {
	connection
	config *rest.Config
	// Namespace is that of the context.
	Namespace string
}

// NewUser finds the cluster, or returns ErrNoCluster.
func NewUser(access Access) (*User, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = access.Kubeconfig, nil
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: access.Context})
	config, err := loaded.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, err
	}
	config.QPS = -1
	u := &User{config: config}
	if u.Namespace, _, err = loaded.Namespace(); err != nil {
		return nil, err
	}
	u.connection, err = connect(config, userManager)
	return u, err
}

// Pod reads a pod.
func (u *User) Pod(ctx context.Context, namespace, name string) (*Pod, error) {
	var pod corev1.Pod
	if err := u.get(namespace, "pods").Name(name).Do(ctx).Into(&pod); err != nil {
		return nil, err
	}
	return new(podFacts(&pod)), nil
}

// Pods lists the pods that match a label selector. With no namespace it looks in all of them.
func (u *User) Pods(ctx context.Context, namespace, selector string) ([]Pod, error) {
	var list corev1.PodList
	err := u.get(namespace, "pods").Param("labelSelector", selector).Do(ctx).Into(&list)
	pods := make([]Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = podFacts(&list.Items[i])
	}
	return pods, err
}

// Selector returns that of a workload, such as one of the "deployments" of the group "apps".
func (u *User) Selector(ctx context.Context, group, resource, namespace, name string) (string, error) {
	result := u.getFrom(schema.GroupVersion{Group: group, Version: "v1"}, namespace, resource).Name(name).Do(ctx)
	if err := result.Error(); err != nil {
		return "", err
	}
	var workload struct {
		Spec struct{ Selector metav1.LabelSelector }
	}
	text, _ := result.Raw()
	if err := json.Unmarshal(text, &workload); err != nil {
		return "", err
	}
	selector, err := metav1.LabelSelectorAsSelector(&workload.Spec.Selector)
	if err != nil {
		return "", err
	}
	return selector.String(), nil
}

// Server is what an API server tells anyone who can log in.
type Server struct {
	Version string
	// Resizes says that it has pods/resize.
	Resizes bool
}

// Discover asks the API server what it is.
func Discover(ctx context.Context, access Access) (Server, error) {
	u, err := NewUser(access)
	if err != nil {
		return Server{}, err
	}
	var (
		info      version.Info
		resources metav1.APIResourceList
	)
	versionText, err := u.api.Get().Timeout(requestTimeout).AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return Server{}, err
	}
	err = errors.Join(json.Unmarshal(versionText, &info), u.api.Get().Timeout(requestTimeout).Do(ctx).Into(&resources))
	return Server{info.GitVersion, slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == "pods/resize" })}, err
}
