package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ErrNoCluster says that there are no credentials for any cluster.
var ErrNoCluster = errors.New("no kubeconfig, and not in a pod")

// Server is what an API server tells anyone who can log in.
type Server struct {
	Version string
	// Resizes says that it has pods/resize.
	Resizes bool
}

// userConfig finds the cluster that kubectl would use, or the pod's own.
func userConfig(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS = requestTimeout, -1
	return config, nil
}

// Discover asks the cluster that kubectl would use.
func Discover(ctx context.Context, kubeconfig string) (Server, error) {
	config, err := userConfig(kubeconfig)
	if err != nil {
		return Server{}, err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return Server{}, err
	}
	var (
		info      version.Info
		resources metav1.APIResourceList
	)
	versionText, err := core.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return Server{}, err
	}
	err = errors.Join(json.Unmarshal(versionText, &info), core.RESTClient().Get().AbsPath("/api/v1").Do(ctx).Into(&resources))
	return Server{info.GitVersion, slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == "pods/resize" })}, err
}
