package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAnswersToARehearsal(t *testing.T) {
	podWith := func(app, other string) string {
		return `{"kind": "Pod", "apiVersion": "v1", "metadata": {"namespace": "shop", "name": "api", "uid": "u"}, "spec": {"containers": [
			{"name": "other", "resources": {"limits": {` + other + `}}}, {"name": "app", "resources": {"limits": {"cpu": "` + app + `"}}}]}}`
	}
	status := func(code, details string) string {
		return `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": ` + code + `, "details": {` + details + `}}`
	}
	for name, answer := range map[string]struct {
		code int
		body string
		want error
	}{
		"as asked":            {200, podWith("2", ""), nil},
		"with a default":      {200, podWith("2", `"cpu": "1"`), ErrRefused},
		"ignored":             {200, podWith("1500m", ""), ErrRefused},
		"a test failed":       {422, status("422", ""), ErrConflict},
		"the class changes":   {422, status("422", `"causes": [{"field": "spec"}]`), ErrRefused},
		"the pod has gone":    {404, status("404", `"name": "api"`), ErrConflict},
		"no such subresource": {404, status("404", ""), ErrRefused},
	} {
		var patch string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "application/json")
			if r.Method == http.MethodGet {
				_, _ = io.WriteString(w, podWith("1500m", ""))
				return
			}
			patch = r.URL.Query().Get("dryRun") + string(body)
			w.WriteHeader(answer.code)
			_, _ = io.WriteString(w, answer.body)
		}))
		c, err := connect(&rest.Config{Host: server.URL}, userManager)
		pod, podErr := (&User{connection: c}).Pod(t.Context(), "shop", "api")
		if err = errors.Join(err, podErr); err != nil {
			t.Fatal(err)
		}
		err = c.Rehearse(t.Context(), pod, Change{Target{"app", CPU}, Amount{Limit: 1500}, Amount{Limit: 2000}})
		if server.Close(); !errors.Is(err, answer.want) || !strings.HasPrefix(patch, `All[{"op":"test","path":"/metadata/uid","value":"u"},{"op":"test","path":"/spec/containers/1/resources/limits/cpu","value":"1500m"}`) {
			t.Errorf("%s: %v, after %s", name, err, patch)
		}
	}
}
