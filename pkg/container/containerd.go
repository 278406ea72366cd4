package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	eventtypes "github.com/containerd/containerd/api/events"
	containers "github.com/containerd/containerd/api/services/containers/v1"
	events "github.com/containerd/containerd/api/services/events/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	kubernetesNamespace = "k8s.io"
	createTopic         = "/containers/create"
	deleteTopic         = "/containers/delete"
	callTimeout         = 10 * time.Second
	maxMessageBytes     = 16 << 20 // containerd's own limit
	// Events are not replayed, so a session is renewed in case one was missed or containerd hangs.
	sessionLength = 5 * time.Minute
	// While no containerd has pods, another may get them.
	emptySessionLength = 10 * time.Second
)

// session is a subscription to one containerd. It only reads.
type session struct {
	connection *grpc.ClientConn
	containers containers.ContainersClient
	events     events.Events_SubscribeClient
	listed     map[string]Info
}

// follow runs sessions until one fails. It returns nil at once if there is no socket.
func (d *Directory) follow(ctx context.Context) error {
	ctx = inKubernetes(ctx)
	for {
		if expired, err := d.followOnce(ctx); !expired {
			return err
		}
	}
}

func (d *Directory) followOnce(parent context.Context) (expired bool, err error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	s, err := choose(ctx, d.sockets)
	if s == nil {
		return false, err
	}
	defer s.close()
	d.replace(s.listed, cancel)
	length := sessionLength
	if len(s.listed) == 0 {
		length = emptySessionLength
	}
	defer time.AfterFunc(length, cancel).Stop()
	for err == nil {
		err = s.receive(ctx, d)
	}
	return ctx.Err() != nil && parent.Err() == nil, err
}

// choose prefers the containerd that has pods: Docker's may run beside the kubelet's.
func choose(ctx context.Context, sockets []string) (chosen *session, err error) {
	for _, socket := range sockets {
		if !exists(socket) {
			continue
		}
		s, dialErr := dial(ctx, socket)
		if dialErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", socket, dialErr))
			continue
		}
		if chosen != nil {
			chosen.close()
		}
		if chosen = s; len(s.listed) > 0 {
			break
		}
	}
	return chosen, err
}

// Runtime describes the containerd that names would come from.
type Runtime struct {
	Socket, Version string
	// Containers counts those of Kubernetes.
	Containers int
}

// ErrNoSocket says that none of the sockets exists.
var ErrNoSocket = errors.New("no containerd socket")

// Identify asks the containerd that a Directory would choose.
func Identify(ctx context.Context, sockets []string) (Runtime, error) {
	ctx, cancel := context.WithTimeout(inKubernetes(ctx), callTimeout)
	defer cancel()
	s, err := choose(ctx, sockets)
	if s == nil {
		return Runtime{}, cmp.Or(err, ErrNoSocket)
	}
	defer s.close()
	answer, err := version.NewVersionClient(s.connection).Version(ctx, &emptypb.Empty{})
	runtime := Runtime{Socket: strings.TrimPrefix(s.connection.Target(), "unix:"), Version: answer.GetVersion()}
	for _, info := range s.listed {
		if !info.Sandbox {
			runtime.Containers++
		}
	}
	return runtime, err
}

func inKubernetes(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "containerd-namespace", kubernetesNamespace)
}

// dial subscribes before it lists, so that no container falls between the two.
func dial(ctx context.Context, socket string) (*session, error) {
	connection, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, err
	}
	s := &session{connection: connection, containers: containers.NewContainersClient(connection), listed: map[string]Info{}}
	defer time.AfterFunc(callTimeout, s.close).Stop()
	filter := func(topic string) string { return fmt.Sprintf("namespace==%q,topic==%q", kubernetesNamespace, topic) }
	s.events, err = events.NewEventsClient(connection).Subscribe(ctx,
		&events.SubscribeRequest{Filters: []string{filter(createTopic), filter(deleteTopic)}})
	if err == nil {
		err = s.list(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() { _ = s.connection.Close() }

func (s *session) list(ctx context.Context) error {
	stream, err := s.containers.ListStream(ctx, &containers.ListContainersRequest{})
	if err != nil {
		return err
	}
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		describe(message.GetContainer(), func(id string, info Info) {
			info.Wishes = cmp.Or(info.Wishes, s.listed[id].Wishes)
			s.listed[id] = info
		})
	}
}

func (s *session) receive(ctx context.Context, d *Directory) error {
	envelope, err := s.events.Recv()
	if err != nil {
		return err
	}
	if envelope.GetTopic() == deleteTopic {
		var deleted eventtypes.ContainerDelete
		err := proto.Unmarshal(envelope.GetEvent().GetValue(), &deleted)
		d.remove(deleted.GetID())
		return err
	}
	var created eventtypes.ContainerCreate
	if err := proto.Unmarshal(envelope.GetEvent().GetValue(), &created); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := s.containers.Get(ctx, &containers.GetContainerRequest{ID: created.GetID()})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	describe(response.GetContainer(), d.add)
	return err
}

// describe never reads a container's spec, which holds its environment, with any secrets.
func describe(c *containers.Container, found func(id string, info Info)) {
	labels := c.GetLabels()
	info := Info{
		Namespace: labels["io.kubernetes.pod.namespace"],
		Pod:       labels["io.kubernetes.pod.name"],
		PodUID:    labels["io.kubernetes.pod.uid"],
		Container: labels["io.kubernetes.container.name"],
		Sandbox:   labels["io.cri-containerd.kind"] == "sandbox",
	}
	if info.Pod == "" || (info.Container == "" && !info.Sandbox) {
		return
	}
	if info.Sandbox {
		info.Wishes = wishesOf(c)
	}
	found(c.GetID(), info)
	// A sandbox need not have a container record of its own.
	if sandbox := c.GetSandbox(); sandbox != "" {
		info.Container, info.Sandbox = "", true
		found(sandbox, info)
	}
}

func wishesOf(sandbox *containers.Container) Wishes {
	var record struct {
		Metadata struct {
			Config struct{ Annotations map[string]string }
		}
	}
	_ = json.Unmarshal(sandbox.GetExtensions()["io.cri-containerd.sandbox.metadata"].GetValue(), &record) // then it has none
	return Wishes{sandbox.GetLabels()[stall.IgnoreLabel] == "true", record.Metadata.Config.Annotations[stall.BudgetAnnotation]}
}
