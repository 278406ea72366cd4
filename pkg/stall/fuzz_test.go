package stall

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzPrintableIsText(f *testing.F) {
	f.Add("\x1b[31mé\xff\u202e\n")
	f.Fuzz(func(t *testing.T, name string) {
		if text := Printable(name); !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || Printable(text) != text {
			t.Errorf("%q", text)
		}
	})
}
