// Package metrics exports the history's totals, and the daemon's own state, to Prometheus.
package metrics

import (
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	prefix = "throttle_trace_"

	counter   = dto.MetricType_COUNTER
	gauge     = dto.MetricType_GAUGE
	histogram = dto.MetricType_HISTOGRAM
)

// definition is all that is said of a metric, in a scrape and in the reference.
type definition struct {
	name   string
	kind   dto.MetricType
	labels []string
	help   string
}

// gatherer hands each metric to put, which must not keep it.
type gatherer func(put func(*dto.MetricFamily)) error

// family collects the series of one metric after another. It builds the exposition's own
// types, and uses them again: a registry would check and sort each series, at ten times the cost.
type family struct {
	definition
	series []*dto.Metric
	// subject holds the labels of whatever is being collected.
	subject []*dto.LabelPair
	pairs   map[[2]string]*dto.LabelPair
	numbers []*number
}

// number is a series of a counter or a gauge, in one allocation.
type number struct {
	dto.Metric
	counter dto.Counter
	gauge   dto.Gauge
	value   float64
}

func pair(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

func labelsOf(name stall.Name) []*dto.LabelPair {
	switch {
	case name.Container != "":
		return []*dto.LabelPair{pair("namespace", name.Namespace), pair("pod", name.Pod), pair("container", name.Container)}
	case name.Pod != "":
		return []*dto.LabelPair{pair("namespace", name.Namespace), pair("pod", name.Pod)}
	case name.Cgroup != "":
		return []*dto.LabelPair{pair("cgroup", name.Cgroup)}
	}
	return nil
}

// add takes a value for each of the definition's labels.
func (f *family) add(value float64, labels ...string) {
	if len(f.series) == len(f.numbers) {
		f.numbers = append(f.numbers, &number{})
	}
	series := f.numbers[len(f.series)]
	*series = number{Metric: dto.Metric{Label: append(slices.Grow(series.Label[:0], len(f.subject)+len(labels)), f.subject...)}, value: value}
	for i, value := range labels {
		key := [2]string{f.labels[i], value}
		if f.pairs[key] == nil {
			f.pairs[key] = pair(key[0], value)
		}
		series.Label = append(series.Label, f.pairs[key])
	}
	if f.kind == counter {
		series.counter.Value, series.Counter = &series.value, &series.counter
	} else {
		series.gauge.Value, series.Gauge = &series.value, &series.gauge
	}
	f.series = append(f.series, &series.Metric)
}

func (f *family) addIf(known bool, value float64, labels ...string) {
	if known {
		f.add(value, labels...)
	}
}

// addLengths gives classic buckets only to a container that has stalled, since each is a series.
func (f *family) addLengths(lengths *stall.Lengths) {
	// An empty span marks a histogram with no samples as native.
	span := &dto.BucketSpan{Offset: new(int32(0)), Length: new(uint32(0))}
	h := &dto.Histogram{SampleCount: new(uint64(0)), SampleSum: new(0.0), Schema: new(int32(stall.FineSchema)), PositiveSpan: []*dto.BucketSpan{span}}
	f.series = append(f.series, &dto.Metric{Label: f.subject, Histogram: h})
	if lengths == nil {
		return
	}
	*h.SampleCount, *h.SampleSum = lengths.Count, lengths.Sum.Seconds()
	for i, bound := range stall.CoarseBounds() {
		h.Bucket = append(h.Bucket, &dto.Bucket{UpperBound: new(bound.Seconds()), CumulativeCount: &lengths.Coarse[i]})
	}
	var before int64
	for i, left := 0, lengths.Count; left > 0 && i < len(lengths.Fine); i++ {
		count := int64(lengths.Fine[i])
		if h.PositiveDelta == nil && count == 0 {
			continue
		} else if h.PositiveDelta == nil {
			*span.Offset = int32(i + stall.FirstFine)
		}
		h.PositiveDelta, before, left = append(h.PositiveDelta, count-before), count, left-uint64(count)
		*span.Length++
	}
}

type subject interface {
	*workload | *State | *standing
}

// metric is a definition, and how to collect it from each subject of a kind.
type metric[Subject subject] struct {
	definition
	collect func(*family, Subject)
}

func collect[Subject subject](f *family, put func(*dto.MetricFamily), metrics []metric[Subject], subjects []Subject, labels func(Subject) []*dto.LabelPair) {
	for _, m := range metrics {
		f.definition, f.series = m.definition, f.series[:0]
		for _, subject := range subjects {
			f.subject = labels(subject)
			m.collect(f, subject)
		}
		if len(f.series) > 0 {
			put(&dto.MetricFamily{Name: new(prefix + f.name), Help: &f.help, Type: &f.kind, Metric: f.series})
		}
	}
}
