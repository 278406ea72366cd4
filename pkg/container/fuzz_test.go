package container

import (
	"encoding/hex"
	"strings"
	"testing"
)

func FuzzIDIsAPartOfTheName(f *testing.F) {
	f.Add("cri-containerd-" + strings.Repeat("0f", 32) + ".scope")
	f.Add("kubepods-burstable-pod1_2.slice")
	f.Fuzz(func(t *testing.T, name string) {
		id := IDOf(name)
		if raw, err := hex.DecodeString(id); err != nil || (id != "" && len(raw) != 32) || !strings.Contains(name, id) {
			t.Errorf("id %q", id)
		}
		if role := RoleOf(name, Other); role == Pod || (role != Other && !strings.Contains(name, "kubepods")) {
			t.Errorf("outside the kubelet's tree it has role %d", role)
		}
	})
}
