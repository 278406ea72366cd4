package kube

import "testing"

func TestPatchReachesEachKindOfTemplate(t *testing.T) {
	cpu := Amounts{Millicores: 500}
	for want, patch := range map[string]Patch{
		`{"spec":{"template":{"spec":{"resources":{"limits":{"cpu":"500m"}}}}}}`:             {PodLevel: true, Limits: cpu},
		`{"spec":{"initContainers":[{"name":"a","resources":{"requests":{"cpu":"500m"}}}]}}`: {Bare: true, Container: "a", Sidecar: true, Requests: cpu},
		`{"spec":{"jobTemplate":{"spec":{"template":{"spec":{"containers":[{"name":"a","resources":{"limits":{"cpu":null}}}]}}}}}}`: {
			Owner: Owner{Kind: "CronJob"}, Container: "a", RemoveCPULimit: true,
		},
	} {
		if got := string(patch.JSON()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
