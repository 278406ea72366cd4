package remote

import (
	"context"
	"errors"
	"fmt"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

const (
	// DefaultNamespace is where the daemons are.
	DefaultNamespace = "throttle-trace"

	daemonSelector = "app.kubernetes.io/name=throttle-trace"
	// historyPort is on the loopback of a daemon's pod, as the chart sets it.
	historyPort = 9754
)

// Daemons returns a client for each of the nodes or, with nil, for each node that has a daemon.
// That of a node with none fails when it is used.
func Daemons(ctx context.Context, user *kube.User, namespace string, nodes []string) ([]api.Client, error) {
	pods, err := user.Pods(ctx, namespace, daemonSelector)
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: a viewer needs the Role throttle-trace-viewer there", err)
	case err != nil:
		return nil, err
	case len(pods) == 0:
		return nil, fmt.Errorf("no daemon in namespace %s: install the chart, or give --daemon-namespace", namespace)
	case nodes == nil:
		nodes = nodesOf(pods)
	}
	running := map[string]string{}
	for _, pod := range pods {
		if !pod.Ending && pod.Containers[0].ID != "" {
			running[pod.NodeName] = pod.Name
		}
	}
	clients := make([]api.Client, len(nodes))
	for i, node := range nodes {
		clients[i] = api.Client{Node: node, Where: "on node " + node, Dial: func(ctx context.Context) (net.Conn, error) {
			if running[node] == "" {
				return nil, errors.New("none is running there")
			}
			return user.Forward(ctx, namespace, running[node], historyPort)
		}}
	}
	return clients, nil
}
