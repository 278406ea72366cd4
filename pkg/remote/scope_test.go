package remote

import (
	"regexp"
	"testing"
)

func TestPodsThatHaveGoneAreKnownByTheirNames(t *testing.T) {
	for typed, pods := range map[string]map[string]bool{
		"Deployments.apps": {"api-6d5f7b9c44-x2x9z": true, "api-gateway-6d5f7b9c44-x2x9z": false, "api-admin-x2x9z": false, "my-api-6d5f7b9c44-x2x9z": false},
		"sts":              {"api-12": true, "api-db-0": false},
		"job":              {"api-x2x9z": true, "api-3-x2x9z": true, "api": false},
		"po":               {"api": true, "api-0": false},
	} {
		k, known := kindOf(typed)
		var s Scope
		s.match(regexp.QuoteMeta("api") + k.suffix)
		for pod, want := range pods {
			if !known || s.Names.MatchString(pod) != want {
				t.Errorf("%s/api and %s: want %v", typed, pod, want)
			}
		}
	}
}
