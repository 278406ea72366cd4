// Package report writes explanations and their timelines as one HTML file, which needs no network.
package report

import (
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed series.js
	seriesScript string
	//go:embed timeline.js
	timelineScript string
	//go:embed page.js
	pageScript string
)

// Page is a report. It has at least one container, and the worst off first.
type Page struct {
	// Scope says whose events were looked at.
	Scope, Version string
	Containers     []Container
}

// Container is an explanation, with the events to draw.
type Container struct {
	*advice.Explanation
	Events advice.Events
}

// data is what the script reads. Times are milliseconds from Start.
type data struct {
	// Start is on the Unix clock, and ZoneOffset is that of the zone in which the text gives times.
	Start      int64           `json:"start"`
	Length     float64         `json:"length"`
	Zone       string          `json:"zone"`
	ZoneOffset int             `json:"zoneOffset"`
	Causes     []string        `json:"causes"`
	Containers []containerData `json:"containers"`
}

type containerData struct {
	Name   string      `json:"name"`
	Story  view.Story  `json:"story"`
	Report view.Report `json:"report"`
	// Now is the limit that the what-if curve varies, in millicores.
	Now  int64   `json:"now"`
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// Heat holds the percentage of time lost in each part of the report.
	Heat []int `json:"heat"`
	// Series is packed, so that only the container on show is ever unpacked.
	Series []byte `json:"series"`
}

// Write puts names into the page only as JSON, and the script sets them only as text.
func (p Page) Write(w io.Writer) error {
	whole := p.Containers[0].Whole.Range
	for _, c := range p.Containers {
		whole = stall.Interval{Start: min(whole.Start, c.Whole.Range.Start), End: max(whole.End, c.Whole.Range.End)}
	}
	start := p.Containers[0].Anchor.WallTime(whole.Start)
	d := data{Start: start.UnixMilli(), Length: view.Milliseconds(whole.Length()), Containers: make([]containerData, len(p.Containers))}
	d.Zone, d.ZoneOffset = start.Zone()
	for cause := range stall.Causes {
		d.Causes = append(d.Causes, view.CauseName(cause, p.Containers[0].Pod != ""))
	}
	var packing errgroup.Group
	packers := make(chan *gzip.Writer, runtime.GOMAXPROCS(0))
	for range cap(packers) {
		packer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // that is a level
		packers <- packer
	}
	packing.SetLimit(cap(packers))
	for i, c := range p.Containers {
		packing.Go(func() (err error) {
			s := &series{whole: whole, inPod: c.Pod != ""}
			c.Events(0, s)
			d.Containers[i] = containerData{
				Name: c.String(), Story: view.StoryOf(c.Explanation, "It"), Report: view.NewReport(c.Explanation), Now: c.Millicores,
				From: view.Milliseconds(c.Whole.Range.Start.Sub(whole.Start)), To: view.Milliseconds(c.Whole.Range.End.Sub(whole.Start)), Heat: s.heatPercentages(),
			}
			d.Containers[i].Series, err = s.pack(packers)
			return err
		})
	}
	if err := packing.Wait(); err != nil {
		return err
	}
	// It writes < as an escape, so that no name can end the element.
	encoded, err := json.Marshal(d)
	if err != nil {
		return err
	}
	script := `"use strict";` + seriesScript + timelineScript + pageScript
	_, err = strings.NewReplacer(
		"{{title}}", html.EscapeString(p.Containers[0].String()+": "+string(p.Containers[0].Verdict)),
		"{{scope}}", html.EscapeString(stall.Printable(p.Scope)), "{{version}}", html.EscapeString(p.Version),
		"{{policy}}", "default-src 'none'; img-src data:; style-src "+digest(style)+"; script-src "+digest(script),
		"{{style}}", style, "{{script}}", script, "{{data}}", string(encoded),
	).WriteString(w, layout)
	return err
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
