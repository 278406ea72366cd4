package top

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	refreshTime = time.Second
	seekTime    = 10 * time.Second
	// quietTime is the longest that a live node goes without an event.
	quietTime = 12 * time.Second
)

// Options say what to show.
type Options struct {
	History *history.History
	// Scope says whose events it has.
	Scope string
	// Recording says that it has all of them already. It is then played from its first full minute.
	Recording bool
	// Notices, which may be nil, are shown at the bottom.
	Notices <-chan string
	// Inspect, which may be nil, has a container's threads accounted until ctx ends.
	Inspect func(ctx context.Context, container stall.Identity)
}

type model struct {
	Options
	ctx           context.Context
	width, height int

	now    stall.Time
	paused bool
	// latest is the time of the newest event, which came when heard says.
	latest stall.Time
	heard  time.Time

	all, rows []*row
	order     int
	filter    string
	typing    bool
	// selected follows a container as it moves. With none, the top row is selected.
	selected stall.Name
	notice   string

	// opened is nil in the list.
	opened *advice.Explanation
	scroll int
	close  context.CancelFunc
}

type tick struct{}

// Run shows the screen until the user leaves, or ctx ends.
func Run(ctx context.Context, options Options) error {
	_, err := tea.NewProgram(&model{Options: options, ctx: ctx}, tea.WithContext(ctx), tea.WithFPS(20)).Run()
	if errors.Is(err, context.Canceled) || errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

func tickAfter(d time.Duration) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return tick{} })
}

func (m *model) Init() tea.Cmd {
	if m.Recording {
		m.now = extent(m.History).Start.Add(advice.Window - refreshTime)
	}
	return tickAfter(refreshTime / 10)
}

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.KeyPressMsg:
		return m, m.press(message)
	case tick:
		for len(m.Notices) > 0 {
			m.notice = <-m.Notices
		}
		if !m.paused {
			m.advance()
		}
		return m, tickAfter(refreshTime)
	}
	return m, nil
}

func (m *model) advance() {
	if m.Recording {
		m.moveTo(m.now.Add(refreshTime))
		return
	}
	if latest := m.History.Latest().Mono; latest != m.latest {
		m.latest, m.heard = latest, time.Now()
	}
	m.moveTo(max(m.now, m.latest.Add(min(time.Since(m.heard), quietTime))))
}

func (m *model) moveTo(now stall.Time) {
	known := extent(m.History)
	if m.now = max(now, known.Start.Add(refreshTime)); m.Recording {
		m.now = min(m.now, known.End)
	}
	m.all = rank(m.History, stall.Interval{Start: m.now.Add(-advice.Window), End: m.now})
	m.rearrange()
}

func (m *model) rearrange() {
	m.rows = arrange(m.all, orders()[m.order], m.filter)
	if r := m.find(m.all); r != nil && m.opened != nil {
		m.opened = advice.Explain(r.of)
	}
}

func (m *model) find(rows []*row) *row {
	if i := slices.IndexFunc(rows, func(r *row) bool { return r.Name == m.selected }); i >= 0 {
		return rows[i]
	}
	return nil
}

func (m *model) cursor() int { return max(0, slices.Index(m.rows, m.find(m.rows))) }

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	if name == "ctrl+c" || (name == "q" && !m.typing) {
		return tea.Quit
	} else if m.typing {
		m.typeInto(key)
		return nil
	}
	const farthest = 1 << 20
	page := max(1, m.height-4)
	if lines, moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "pgdown": page, "home": -farthest, "end": farthest}[name]; moves {
		m.move(lines)
	}
	switch name {
	case "space", "p":
		if m.paused = !m.paused; !m.paused {
			m.advance()
		}
	case "left":
		m.paused = m.paused || !m.Recording
		m.moveTo(m.now.Add(-seekTime))
	case "right":
		m.moveTo(min(m.now.Add(seekTime), max(m.now, m.History.Latest().Mono)))
	case "enter":
		m.open()
	case "esc", "backspace":
		m.back()
	case "s":
		m.order, m.notice = (m.order+1)%len(orders()), ""
		m.rearrange()
	case "/":
		m.typing = m.opened == nil
	}
	return nil
}

func (m *model) typeInto(key tea.KeyPressMsg) {
	switch typed := []rune(m.filter); key.String() {
	case "esc":
		m.filter, m.typing = "", false
	case "enter":
		m.typing = false
	case "backspace":
		m.filter = string(typed[:max(0, len(typed)-1)])
	default:
		m.filter += stall.Printable(key.Text)
	}
	m.rearrange()
}

func (m *model) move(lines int) {
	if m.opened != nil {
		m.scroll = max(0, m.scroll+lines)
	} else if len(m.rows) > 0 {
		m.selected = m.rows[max(0, min(m.cursor()+lines, len(m.rows)-1))].Name
	}
}

func (m *model) open() {
	if m.opened != nil || len(m.rows) == 0 {
		return
	}
	r := m.rows[m.cursor()]
	ctx, stop := context.WithCancel(m.ctx)
	if m.selected, m.opened, m.scroll, m.close = r.Name, advice.Explain(r.of), 0, stop; m.Inspect != nil {
		go m.Inspect(ctx, r.Identity)
	}
}

func (m *model) back() {
	if m.opened != nil {
		m.close()
	} else {
		m.filter, m.notice = "", ""
	}
	m.opened = nil
	m.rearrange()
}
