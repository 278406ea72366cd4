package kube

import "testing"

func FuzzQuantityIsInBoundsAndPrintsAsItself(f *testing.F) {
	for _, seed := range []string{"500m", "1.5", "256Mi", "1e9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if millicores, err := ParseCPU(text); err == nil {
			if again, _ := ParseCPU(CPU.Format(millicores)); millicores < minMillicores || millicores > 1000*maxCores || again != millicores {
				t.Errorf("%d millicores, and then %d", millicores, again)
			}
		}
		if bytes, err := ParseMemory(text); err == nil {
			if again, _ := ParseMemory(Memory.Format(bytes)); bytes < minMemory || bytes > maxMemory || again != bytes {
				t.Errorf("%d bytes, and then %d", bytes, again)
			}
		}
	})
}
