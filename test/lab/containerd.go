package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/anypb"
)

// ContainerdPrograms returns a directory with containerd from a Debian suite.
func ContainerdPrograms(t testing.TB, suite string) string {
	return Unpacked(t, suite, "containerd") + "/usr/bin"
}

// Containerd is one with no kubelet, for a test that runs inside a guest.
type Containerd struct {
	Socket string
	Process
	programs, dir string
	exited        <-chan struct{}
	connection    *grpc.ClientConn
}

// NewContainerd does not start it yet. It runs containers with crun, which is quick under emulation.
func NewContainerd(t testing.TB, programs string) *Containerd {
	dir, err := os.MkdirTemp("/mnt", "containerd")
	Check(t, err)
	c := &Containerd{Socket: dir + "/containerd.sock", programs: programs, dir: dir}
	Write(t, dir+"/config.toml", `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime", "io.containerd.monitor.v1.cgroups"]`)
	Check(t, os.Symlink("/usr/bin/crun", dir+"/runc"))
	Check(t, os.Mkdir(dir+"/rootfs", 0o755))
	Run(t, "mount", "--bind", "/", dir+"/rootfs")
	c.connection, err = grpc.NewClient("unix:"+c.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	Check(t, err)
	t.Cleanup(func() { Check(t, c.connection.Close()) })
	return c
}

// Start returns when it answers.
func (c *Containerd) Start(t testing.TB) {
	server := exec.Command(c.programs+"/containerd", "--config="+c.dir+"/config.toml", "--root="+c.dir+"/root", "--state="+c.dir+"/state", "--address="+c.Socket)
	server.Env = append(os.Environ(), "PATH="+c.dir+":"+c.programs+":"+os.Getenv("PATH"))
	log, err := server.StderrPipe()
	Check(t, err)
	c.exited, c.Process = Background(t, server), Process(server.Process.Pid)
	AwaitLine(t, log, "(successfully booted)")
	c.connection.ResetConnectBackoff()
}

// AwaitExit is for after a signal.
func (c *Containerd) AwaitExit() { <-c.exited }

func call(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, "containerd-namespace", "k8s.io")
}

// Create records a pod's container named app, which is to run a command in a cgroup.
func (c *Containerd) Create(t testing.TB, id, pod, cgroup string, command ...string) {
	args, err := json.Marshal(command)
	Check(t, err)
	// All share a sandbox, and so one shim.
	spec := fmt.Sprintf(`{"ociVersion": "1.0.2", "root": {"path": %q}, "annotations": {"io.kubernetes.cri.sandbox-id": "all"},
		"process": {"args": %s, "cwd": "/", "env": ["PATH=/usr/bin"], "user": {"uid": 0, "gid": 0}},
		"mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
		"linux": {"cgroupsPath": %q, "namespaces": [{"type": "mount"}]}}`, c.dir+"/rootfs", args, cgroup)
	_, err = containers.NewContainersClient(c.connection).Create(call(t), &containers.CreateContainerRequest{Container: &containers.Container{
		ID: id, Runtime: &containers.Container_Runtime{Name: "io.containerd.runc.v2"},
		Spec: &anypb.Any{TypeUrl: "types.containerd.io/opencontainers/runtime-spec/1/Spec", Value: []byte(spec)},
		Labels: map[string]string{
			"io.kubernetes.pod.namespace": "default", "io.kubernetes.pod.name": pod, "io.kubernetes.pod.uid": "uid-" + pod, "io.kubernetes.container.name": "app",
		},
	}})
	Check(t, err)
}

// Run starts a container that was created.
func (c *Containerd) Run(t testing.TB, id string) Process {
	client := tasks.NewTasksClient(c.connection)
	_, err := client.Create(call(t), &tasks.CreateTaskRequest{ContainerID: id})
	Check(t, err)
	started, err := client.Start(call(t), &tasks.StartRequest{ContainerID: id})
	Check(t, err)
	return Process(started.GetPid())
}
