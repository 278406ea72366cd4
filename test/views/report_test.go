//go:build e2e

package views

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// browser fails its test on any message in the console, and on any request but for a file.
type browser struct {
	testing.TB
	ctx context.Context
}

func openBrowser(t testing.TB) browser {
	lab.Need(t, "chromium", "fonts-dejavu-core")
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true),
	})...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1400, 1000))
	var watchers sync.WaitGroup
	watch(&watchers, chromedp.Console(ctx), func(message chromedp.ConsoleMessage) { t.Errorf("console: %+v", message) })
	watch(&watchers, chromedp.Events(ctx, network.RequestWillBeSent), func(sent network.EventRequestWillBeSent) {
		if address := sent.Request.URL; !strings.HasPrefix(address, "file:") && !strings.HasPrefix(address, "data:") {
			t.Errorf("a request for %s", address)
		}
	})
	t.Cleanup(func() { closeTab(); stopProcess(); stop(); watchers.Wait() })
	return b
}

func watch[Event chromedp.ConsoleMessage | network.EventRequestWillBeSent](watchers *sync.WaitGroup, events iter.Seq2[Event, error], check func(Event)) {
	watchers.Go(func() {
		for event, err := range events {
			if err != nil {
				return
			}
			check(event)
		}
	})
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	lab.Check(b, chromedp.Do(b.ctx, steps...))
}

// await returns the value of an expression, as text, once it is not empty.
func (b browser) await(expression string) (value string) {
	b.Helper()
	lab.Await(b, expression, 20*time.Second, func() bool {
		var err error
		value, err = chromedp.Run(b.ctx, chromedp.Evaluate[string](`String((`+expression+`) || "")`))
		lab.Check(b, err)
		return value != ""
	})
	return value
}

const shown = `Number(byId("timeline").dataset.shown)`

func (b browser) open(path string) {
	b.do(chromedp.Navigate("file://" + path))
	b.await(shown)
}

// mouse acts on the timeline, at a share of its width.
func (b browser) mouse(share float64, event input.DispatchMouseEventParams) {
	_, err := fmt.Sscan(b.await(fmt.Sprintf(`((box) => box.left + %v * box.width + " " + (box.top + 120))(byId("timeline").getBoundingClientRect())`, share)), &event.X, &event.Y)
	lab.Check(b, err)
	_, err = chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
	lab.Check(b, err)
}

func (b browser) photograph(path string) {
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	lab.Check(b, err)
	lab.Write(b, path, string(image))
}

func writeReport(t testing.TB, throttleTrace, recording string) string {
	page := t.TempDir() + "/report.html"
	command := exec.Command(throttleTrace, "report", "--from="+recording, "-w", page)
	command.Env = []string{"TZ=UTC"}
	lab.Output(t, command)
	return page
}

func TestReportInABrowser(t *testing.T) {
	dir, throttleTrace := workDir(t), program(t)
	recording := record(t, dir+"/report.trace", 10*time.Minute, shop())
	page, b := writeReport(t, throttleTrace, recording), openBrowser(t)
	var explained []view.Report
	lab.Check(t, json.Unmarshal([]byte(lab.Run(t, throttleTrace, "explain", "-o=json", "--from="+recording, shop()[0].name.Pod)), &explained))
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		lab.Check(t, err)
		b.open(page)
		backgrounds[b.await(`getComputedStyle(document.body).backgroundColor`)] = true
		b.await(`byId("verdict").textContent === "oom-killed" && timeline.series.marks.map((mark) => mark.kind).join() === "resize,oom"`)
		b.photograph(dir + "/report-memory-" + scheme + ".png")

		b.do(chromedp.Click("nav button:nth-child(2)"))
		b.await(`byId("sentence").textContent.startsWith("It is throttled") && byId("curve").querySelectorAll("circle").length > 5`)
		b.photograph(dir + "/report-" + scheme + ".png")
		// What is drawn adds up to what explain says.
		b.await(fmt.Sprintf(`Math.abs(timeline.series.cpu.shares(timeline.from, timeline.to, 500).reduce((a, b) => a + b) / 500 - %v) < 0.0005`, explained[0].CPUStallSeconds/explained[0].WallSeconds))
		b.await(fmt.Sprintf(`Math.abs(timeline.means().reduce((a, b) => a + b) / 10 - %v) < 0.0005`, *explained[0].CPUUsedSeconds/explained[0].WallSeconds/0.5))
		b.await(fmt.Sprintf(`byId("figures").textContent.includes("%dm")`, explained[0].Suggested))

		for range 20 {
			b.mouse(0.5, input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseWheel, DeltaX: 0.001, DeltaY: -150})
		}
		b.await(shown + " === 200")
		b.do(chromedp.Click("#longest"))
		b.await(shown + " > 2400")
		b.mouse(0.51, input.DispatchMouseEventParams{Type: input.DispatchMouseEventTypeMouseMoved})
		b.await(`!byId("tip").hidden && byId("tip").textContent.includes("a period of 100 ms")`)
		b.photograph(dir + "/report-periods-" + scheme + ".png")
		b.do(chromedp.Click("#whole"))
		b.await(shown + " === 600000")
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark are both %v", backgrounds)
	}

	b.open(writeReport(t, throttleTrace, record(t, t.TempDir()+"/odd.trace", time.Minute, []workload{hostileWorkload(), shop()[3]})))
	b.await(`byId("name").textContent.includes("</script><img src=x onerror=alert(1)>{{data}}") && byId("evidence").textContent.includes("<img") && !document.images.length`)
}

// BenchmarkReport is of an hour of 50 containers, half of them harmed.
func BenchmarkReport(b *testing.B) {
	var workloads []workload
	for i := range 50 {
		w := shop()[i%6]
		w.name.Pod += fmt.Sprint("-", i)
		workloads = append(workloads, w)
	}
	throttleTrace, recording, opener := program(b), record(b, workDir(b)+"/hour.trace", time.Hour, workloads), openBrowser(b)
	var opening time.Duration
	for b.Loop() {
		page := writeReport(b, throttleTrace, recording)
		b.StopTimer()
		began := time.Now()
		opener.open(page)
		opening += time.Since(began)
		b.ReportMetric(float64(len(lab.Read(b, page)))/1e6, "MB")
		b.StartTimer()
	}
	b.ReportMetric(opening.Seconds()/float64(b.N), "s/opening")
}
