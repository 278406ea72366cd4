package kube

import (
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

const (
	// The API server keeps apart what the daemon changed and what a user did, by these names.
	daemonManager = "throttle-trace"
	userManager   = "throttle-trace-cli"

	requestTimeout = 10 * time.Second
)

// connection knows only the API groups that are used. The generated clients register all of
// them when the program starts, which costs every daemon megabytes.
type connection struct {
	api     *rest.RESTClient
	manager string
}

func connect(config *rest.Config, manager string) (connection, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme), autoscalingv2.AddToScheme(scheme)); err != nil {
		return connection{}, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.WarningHandler = manager, rest.NoWarnings{}
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return connection{}, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	return connection{api, manager}, nil
}

// get begins a request for a resource of the core group. With no namespace it is for all of them.
func (c connection) get(namespace, resource string) *rest.Request {
	return c.api.Get().NamespaceIfScoped(namespace, namespace != "").Resource(resource).Timeout(requestTimeout)
}

func (c connection) getFrom(group schema.GroupVersion, namespace, resource string) *rest.Request {
	return c.get(namespace, resource).AbsPath("/apis", group.Group, group.Version)
}
