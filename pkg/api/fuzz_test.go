package api

import (
	"net/url"
	"testing"
)

func FuzzQueryIsSentAsItWasRead(f *testing.F) {
	f.Add("namespace=shop&pods=%5Eapi-&last=1m&threads=&since=2030-01-31T03:00:00Z")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := url.ParseQuery(text)
		query, err := queryOf(values)
		if err != nil {
			return
		}
		if again, err := queryOf(query.values()); err != nil || again.values().Encode() != query.values().Encode() {
			t.Errorf("%+v became %+v: %v", query, again, err)
		}
	})
}
