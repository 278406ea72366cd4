package lab

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/fstest"
)

func TestDownloadKeepsOnlyWhatMatchesItsChecksum(t *testing.T) {
	sum := fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte("program")))
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"good": {Data: []byte("program")}, "good.sha256": {Data: sum},
		"altered": {Data: []byte("pr0gram")}, "altered.sha256": {Data: sum},
		"unsigned": {Data: []byte("program")},
	}))
	defer server.Close()
	for name, want := range map[string]bool{"good": true, "altered": false, "unsigned": false} {
		path := t.TempDir() + "/bin/" + name
		err := download(server.URL+"/"+name, path)
		if _, statErr := os.Stat(path); (err == nil) != want || (statErr == nil) != want {
			t.Errorf("%s: download gave %v, and the file %v", name, err, statErr)
		}
	}
}
