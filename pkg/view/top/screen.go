package top

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

func (m *model) View() tea.View {
	height := max(1, m.height-2)
	title, body, keys := m.Scope, m.list(height), "enter open,s sort,/ filter,space pause,←→ 10 s,q quit"
	if m.opened != nil {
		title, body, keys = m.opened.String(), m.detail(height), "esc back,↑↓ scroll,space pause,←→ 10 s,q quit"
	}
	lines := slices.Concat([]string{m.heading(title)}, body, make([]string, height))[:height+1]
	lines = append(lines, m.footing(keys))
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], m.width, "…")
	}
	screen := tea.NewView(strings.Join(lines, "\n"))
	screen.AltScreen = true
	return screen
}

func (m *model) heading(title string) string {
	harmed := len(slices.DeleteFunc(slices.Clone(m.all), func(r *row) bool { return !r.Verdict.Troubled() }))
	status := fmt.Sprintf("%d of %d harmed", harmed, len(m.all))
	if m.latest != 0 || m.Recording {
		status += "  " + m.History.Latest().WallTime(m.now).Format(time.TimeOnly)
	}
	if m.paused {
		status += " " + inverse(" paused ")
	} else if m.Recording && m.now == m.History.Latest().Mono {
		status += " " + inverse(" end ")
	}
	room := m.width - ansi.StringWidth(status) - 2
	return pad(ansi.Truncate(" "+bold("throttle-trace")+"  "+title, room, "…"), -room) + " " + status
}

func (m *model) footing(keys string) string {
	switch {
	case m.typing:
		return " filter: " + m.filter + inverse(" ")
	case m.notice != "":
		return " " + coloured(ansi.Yellow, m.notice)
	case m.filter != "" && m.opened == nil:
		keys = strings.Replace(keys, "/ filter", "esc drop “"+strings.ReplaceAll(m.filter, ",", " ")+"”", 1)
	}
	var text strings.Builder
	for pair := range strings.SplitSeq(keys, ",") {
		key, does, _ := strings.Cut(pair, " ")
		text.WriteString(" " + bold(key) + " " + faint(does) + " ")
	}
	return text.String()
}

func (m *model) list(height int) []string {
	all := columns(m.width, m.rows, advice.Window)
	lines := []string{"", " " + join(all, m.width, func(c column) string {
		if c.title == orders()[m.order].column {
			return ansi.Style{}.Bold().Underline(true).Styled(c.title)
		}
		return faint(c.title)
	})}
	switch {
	case len(m.all) == 0:
		return append(lines, "", " No container yet. A cgroup outside a pod is traced once it has a limit.")
	case len(m.rows) == 0:
		return append(lines, "", " No name or verdict has that in it.")
	}
	room, cursor := max(1, height-len(lines)), m.cursor()
	first := cursor / room * room
	for i, r := range m.rows[first:min(first+room, len(m.rows))] {
		mark := " "
		line := join(all, m.width, func(c column) string {
			if first+i == cursor && c.title == all[0].title {
				mark = "▸"
				return bold(ansi.Strip(c.cell(r)))
			}
			return c.cell(r)
		})
		lines = append(lines, mark+line)
	}
	return lines
}

func (m *model) detail(height int) []string {
	r := m.find(m.all)
	if r == nil {
		return []string{"", " It did not run in this minute."}
	}
	verdict, rest := view.Details(m.opened, min(m.width-2, 120))
	lines := []string{""}
	for line := range strings.Lines(verdict) {
		lines = append(lines, " "+bold(strings.TrimSpace(line)))
	}
	lines = append(lines, "", "           "+paint([]rune{view.RunCell})+faint(" ran  ")+paint([]rune{view.StallCell})+faint(" stalled"))
	lines = append(append(lines, strip(r, max(3, min(20, height/4)), m.width)...), "")

	var text []string
	for line := range strings.Lines(ansi.Hardwrap(rest, max(20, m.width-2), true)) {
		if line = strings.TrimRight(line, "\n"); strings.HasPrefix(line, "Remedy:") {
			line = bold("Remedy:") + strings.TrimPrefix(line, "Remedy:")
		}
		text = append(text, " "+line)
	}
	room := max(1, height-len(lines))
	m.scroll = max(0, min(m.scroll, len(text)-room))
	if text = text[m.scroll:]; len(text) > room {
		text = append(text[:room-1], faint(" ↓ more"))
	}
	return append(lines, text...)
}
