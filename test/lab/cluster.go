package lab

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

// These addresses exist only in the test's own network namespace.
const (
	hostAddress    = "192.0.2.1"
	nodeAddress    = "192.0.2.2"
	serviceNetwork = "198.51.100.0/24"
	// With no kube-proxy, the API server itself listens at its service's address.
	apiService = "198.51.100.1"
	podNetwork = "203.0.113.0/24"
)

const (
	// NodeName is that of the cluster's one node.
	NodeName = "node"
	// StaticPods is where on the node the kubelet looks for them.
	StaticPods = "/mnt/static"
	// Kubelet is the address of its API, which is open.
	Kubelet = nodeAddress + ":10250"
	// JobImage is on the node from the start. It runs test/job.
	JobImage = "localhost/job:test"
	// StartTimeout is generous for anything that starts under emulation.
	StartTimeout = 4 * time.Minute
)

// Cluster is etcd and the control plane on this machine, with kubelet, containerd and runc in a guest.
type Cluster struct {
	Node *Guest
	// Dir is for files that the node reads. It sees each as it was at first sight.
	Dir        string
	test       *testing.T
	programs   map[string]string
	containerd string
	// apiServer is its command line, and stopAPIServer ends it.
	apiServer     []string
	stopAPIServer func()
}

// WithCluster calls test beside a fresh cluster, in a network namespace of their own.
// suite is the Debian suite that containerd comes from. The namespace reaches nothing
// outside, so fetch whatever else the test needs before this call.
func WithCluster(t *testing.T, kernel, suite string, test func(*Cluster)) {
	Need(t, "runc", "buildah", "procps")
	kernelDir(t, kernel, "amd64")
	emulator(t, "x86_64")
	c := &Cluster{test: t, programs: kubernetesPrograms(t), containerd: ContainerdPrograms(t, suite)}
	etcd := Unpacked(t, "trixie", "etcd-server") + "/usr/bin/etcd"
	cni := Unpacked(t, "bookworm", "containernetworking-plugins") + "/usr/lib/cni"
	Run(t, Root(t)+"/scripts/helm", "version")
	if !isolate(t) {
		return
	}
	c.Dir = PublicDir(t)
	for _, command := range []string{
		"link set lo up", "tuntap add tap0 mode tap", "address add " + hostAddress + "/24 dev tap0", "address add " + apiService + "/32 dev lo",
		"link set tap0 up", "route add " + podNetwork + " via " + nodeAddress,
	} {
		Run(t, "ip", strings.Fields(command)...)
	}
	c.startControlPlane(t, etcd)
	c.startNode(t, kernel, cni)
	c.Await(t, "the node", "wait", "--for=condition=Ready", "node/"+NodeName)
	c.Await(t, "the default service account", "get", "serviceaccount/default")
	test(c)
}

// Serve runs a program on this machine until the test ends, and shows the end of its log if the test fails.
func (c *Cluster) Serve(t *testing.T, program string, args ...string) (kill func()) {
	log, err := os.Create(filepath.Join(c.Dir, filepath.Base(program)+".log"))
	Check(t, err)
	t.Cleanup(func() {
		if Check(t, log.Close()); t.Failed() {
			t.Logf("%s:\n%s", filepath.Base(program), tail(Read(t, log.Name()), 5))
		}
	})
	command := exec.Command(program, args...)
	command.Stdout, command.Stderr = log, log
	exited := Background(t, command)
	return func() {
		_ = command.Process.Kill() // it may have ended
		<-exited
	}
}

// WithoutAPIServer kills the API server, calls during, and starts it again until the test of the whole cluster ends.
func (c *Cluster) WithoutAPIServer(t *testing.T, during func()) {
	c.stopAPIServer()
	defer c.startAPIServer(t)
	during()
}

func (c *Cluster) startAPIServer(t *testing.T) {
	c.stopAPIServer = c.Serve(c.test, c.programs["kube-apiserver"], c.apiServer...)
	c.Await(t, "the API server", "get", "--raw=/readyz")
}

func (c *Cluster) kubeconfig() string { return c.Dir + "/kubeconfig" }

func (c *Cluster) authority() string { return c.Dir + "/certificates/apiserver.crt" }

func (c *Cluster) startControlPlane(t *testing.T, etcd string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Check(t, err)
	keyFile := Write(t, c.Dir+"/accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	token, authority := rand.Text(), c.authority()
	Write(t, c.kubeconfig(), fmt.Sprintf(`{
	"apiVersion": "v1", "kind": "Config", "current-context": "lab",
	"contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
	"clusters": [{"name": "lab", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
	"users": [{"name": "admin", "user": {"token": %q}}]}`, hostAddress, authority, token))

	c.Serve(t, etcd, "--data-dir="+c.Dir+"/etcd", "--unsafe-no-fsync")
	c.apiServer = []string{"--etcd-servers=http://127.0.0.1:2379", "--advertise-address=" + hostAddress, "--secure-port=443",
		"--cert-dir=" + filepath.Dir(authority), "--token-auth-file=" + Write(t, c.Dir+"/tokens", token+",admin,admin,system:masters\n"),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=" + serviceNetwork, "--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile}
	c.startAPIServer(t)
	common := []string{"--kubeconfig=" + c.kubeconfig(), "--leader-elect=false", "--secure-port=0"}
	c.Serve(t, c.programs["kube-scheduler"], common...)
	c.Serve(t, c.programs["kube-controller-manager"], append(common, "--root-ca-file="+authority)...)
}

func (c *Cluster) startNode(t *testing.T, kernel, cni string) {
	Write(t, c.Dir+"/containerd.toml", fmt.Sprintf(`version = 2
root = "/mnt/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
cni = { bin_dir = %q, conf_dir = %q }
`, JobImage, cni, c.Dir+"/cni"))
	Write(t, c.Dir+"/cni/pods.conflist", fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "pods", "plugins": [
	{"type": "ptp", "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}`, podNetwork))
	Write(t, c.Dir+"/kubelet.json", `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
	"cgroupDriver": "cgroupfs", "resolvConf": "", "makeIPTablesUtilChains": false, "staticPodPath": "`+StaticPods+`",
	"featureGates": {"KubeletCrashLoopBackOffMax": true}, "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"}, "authorization": {"mode": "AlwaysAllow"},
	"authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}}}`)
	jobImage := c.Pack(t, "./test/job", JobImage)

	c.Node = Boot(t, Machine{Kernel: kernel, MemoryGiB: 4, tap: "tap0"})
	reportDeath(t, c.Node)
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := c.Node.Exec(guestapi.Request{Script: "tail -n 15 /mnt/*.log /var/log/pods/*/*/*.log"})
			t.Log(logs.Output)
		}
	})
	c.Node.Run(t, fmt.Sprintf(`echo %s >/proc/sys/kernel/hostname; modprobe veth; mkdir %s
		ip link set lo up; ip address add %s/24 dev eth0; ip link set eth0 up; ip route add default via %s`, NodeName, StaticPods, nodeAddress, hostAddress))
	c.StartContainerd(t)
	c.Import(t, jobImage)
	c.Node.Run(t, fmt.Sprintf("%s --config=%s/kubelet.json --kubeconfig=%s --root-dir=/mnt/kubelet --node-ip=%s >/mnt/kubelet.log 2>&1 &",
		c.programs["kubelet"], c.Dir, c.kubeconfig(), nodeAddress))
}

// Ctr is the command for containerd's client on the node.
func (c *Cluster) Ctr() string { return c.containerd + "/ctr --namespace k8s.io" }

// StartContainerd returns when it answers.
func (c *Cluster) StartContainerd(t *testing.T) {
	c.Node.Run(t, fmt.Sprintf(`PATH=%s:$PATH containerd --config %s/containerd.toml >>/mnt/containerd.log 2>&1 &
		echo $! >/run/containerd.pid
		until %s version >/dev/null 2>&1; do kill -0 $!; sleep 0.5; done`, c.containerd, c.Dir, c.Ctr()))
}

// StopContainerd leaves the containers running.
func (c *Cluster) StopContainerd(t *testing.T) {
	c.Node.Run(t, "pid=$(cat /run/containerd.pid); kill $pid; while kill -0 $pid 2>/dev/null; do sleep 0.2; done")
}

// Pack builds a program of the checkout into an image, as `make image` does, and returns its
// tar file. Inside, any program is called throttle-trace.
func (c *Cluster) Pack(t *testing.T, pkg, image string) string {
	dir := PublicDir(t)
	Build(t, dir, pkg)
	Run(t, Root(t)+"/scripts/image", filepath.Join(dir, filepath.Base(pkg)), image, dir+"/image.tar")
	return dir + "/image.tar"
}

// Import puts an image on the node.
func (c *Cluster) Import(t *testing.T, tar string) { c.Node.Run(t, c.Ctr()+" images import "+tar) }
