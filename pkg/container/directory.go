package container

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	retryInterval = 2 * time.Second
	// A node that never had a containerd is not woken so often to look for one.
	searchInterval = 10 * time.Second
	doubtInterval  = 20 * time.Second
	// A removed container stays known for this long, since its last records may be on their way.
	forgetAfter = time.Minute
)

// UsualSockets lists where distributions put containerd's socket.
func UsualSockets() []string {
	return []string{
		"/run/containerd/containerd.sock",
		"/run/k3s/containerd/containerd.sock",
		"/run/k0s/containerd.sock",
		"/var/snap/microk8s/common/run/containerd.sock",
		"/run/dockershim.sock",
	}
}

// Info names a container.
type Info struct {
	Namespace, Pod, PodUID, Container string
	// Sandbox marks the pause container, which holds a pod's namespaces.
	Sandbox bool
	// Wishes are on the sandbox alone.
	Wishes
}

// Wishes are what a pod's owner had asked of us when its sandbox was made. containerd hears of no later change.
type Wishes struct {
	Ignored bool
	// Budget is the annotation's text.
	Budget string
}

// Directory knows the Kubernetes containers of containerd. It is safe for concurrent use.
type Directory struct {
	sockets []string
	log     *slog.Logger

	mu        sync.Mutex
	entries   map[string]entry
	connected bool
	expected  bool
	// renew ends the session that began at listed.
	renew  func()
	listed time.Time
}

type entry struct {
	Info
	removed time.Time
}

// NewDirectory returns a directory that Run fills from one of the sockets.
func NewDirectory(sockets []string, log *slog.Logger) *Directory {
	return &Directory{sockets: sockets, log: log, entries: map[string]entry{}, expected: slices.ContainsFunc(sockets, exists)}
}

func exists(socket string) bool {
	_, err := os.Stat(socket)
	return err == nil
}

// Lookup returns the names of a container.
func (d *Directory) Lookup(id string) (Info, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, ok := d.entries[id]
	return found.Info, ok
}

// Wishes returns those of the pods that have any, by UID.
func (d *Directory) Wishes() map[string]Wishes {
	d.mu.Lock()
	defer d.mu.Unlock()
	wishes := map[string]Wishes{}
	for _, known := range d.entries {
		if known.Wishes != (Wishes{}) {
			wishes[known.PodUID] = known.Wishes
		}
	}
	return wishes
}

// Expected says whether names are worth waiting for: this node has, or had, a containerd.
func (d *Directory) Expected() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.expected
}

// Doubt says that a name has not come. containerd may hang, so it is asked for all of them again.
func (d *Directory) Doubt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.renew != nil && time.Since(d.listed) > doubtInterval {
		d.renew()
	}
}

// Connected says whether the directory is following containerd now.
func (d *Directory) Connected() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.connected
}

// Run follows containerd until ctx ends, and connects again whenever it has to.
func (d *Directory) Run(ctx context.Context) {
	var reported string
	for {
		err := d.follow(ctx)
		d.mu.Lock()
		wasConnected := d.connected
		d.connected = false
		d.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		if err != nil && (wasConnected || err.Error() != reported) {
			reported = err.Error()
			d.log.Warn("no names from containerd; trying again", "error", err)
		}
		pause := searchInterval
		if err != nil || d.Expected() {
			pause = retryInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// replace takes in a full listing.
func (d *Directory) replace(listed map[string]Info, renew func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.connected, d.expected, d.renew, d.listed = true, true, renew, time.Now()
	for id := range d.entries {
		if _, ok := listed[id]; !ok {
			d.retire(id)
		}
	}
	for id, info := range listed {
		d.entries[id] = entry{Info: info}
	}
}

func (d *Directory) add(id string, info Info) {
	d.mu.Lock()
	defer d.mu.Unlock()
	info.Wishes = cmp.Or(info.Wishes, d.entries[id].Wishes)
	d.entries[id] = entry{Info: info}
}

func (d *Directory) remove(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.retire(id)
	for id, old := range d.entries {
		if !old.removed.IsZero() {
			d.retire(id)
		}
	}
}

// retire marks an entry as removed, and deletes it if it has been so for long enough.
func (d *Directory) retire(id string) {
	switch old, ok := d.entries[id]; {
	case !ok:
	case old.removed.IsZero():
		d.entries[id] = entry{old.Info, time.Now()}
	case time.Since(old.removed) > forgetAfter:
		delete(d.entries, id)
	}
}
