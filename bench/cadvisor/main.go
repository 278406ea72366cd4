// Command cadvisor is cAdvisor's manager and Prometheus collectors, wired as its own program wires
// them. That program is not published as a module. It also has a web page, storage drivers and
// more runtimes, so this one is the smaller of the two.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/google/cadvisor/lib/cache/memory"
	"github.com/google/cadvisor/lib/container"
	_ "github.com/google/cadvisor/lib/container/containerd/install"
	_ "github.com/google/cadvisor/lib/fs/overlay/install"
	_ "github.com/google/cadvisor/lib/fs/tmpfs/install"
	_ "github.com/google/cadvisor/lib/fs/vfs/install"
	"github.com/google/cadvisor/lib/manager"
	"github.com/google/cadvisor/lib/metrics"
	"github.com/google/cadvisor/lib/model"
	"github.com/google/cadvisor/lib/utils/sysfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/utils/clock"
)

// These are the defaults that its manual gives.
const (
	storageDuration = 2 * time.Minute
	disabled        = "advtcp,cpu_topology,cpuset,hugetlb,memory_numa,process,referenced_memory,resctrl,sched,tcp,udp"
)

func main() {
	var off, enabled container.MetricSet
	check(off.Set(disabled))
	flag.Var(&enabled, "enable_metrics", "the only kinds of metric to collect")
	flag.Parse()
	if len(enabled) == 0 {
		enabled = container.AllMetrics.Difference(off)
	}
	// The empty prefix takes in every cgroup.
	m, err := manager.New(memory.New(storageDuration, nil), sysfs.NewRealSysFs(), manager.HousekeepingConfigFlags, enabled, []string{""}, nil, "", 0)
	check(err)
	check(m.Start())

	registry := prometheus.NewRegistry()
	registry.MustRegister(
		metrics.NewPrometheusCollector(m, metrics.DefaultContainerLabels, enabled, clock.RealClock{}, model.RequestOptions{IdType: model.TypeName, Count: 1, Recursive: true}),
		metrics.NewPrometheusMachineCollector(m, enabled), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	log.Print("listen=", listener.Addr())
	check(http.Serve(listener, promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
