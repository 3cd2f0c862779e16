package doctor

import (
	"fmt"
	"io"
	"strings"

	"shale/internal/units"
)

// Print writes a report for people: first what is wrong, the worst at the top, and then the checks that passed.
func (r Report) Print(w io.Writer) {
	byStatus := map[Status][]Check{}
	for _, c := range r.Checks {
		byStatus[c.Status] = append(byStatus[c.Status], c)
	}
	switch failed, warned := len(byStatus[Fail]), len(byStatus[Warn]); {
	case failed > 0:
		fmt.Fprintf(w, "Shale found %s.\n", units.Counted(failed, "problem"))
	case warned > 0:
		fmt.Fprintf(w, "Shale works, with %s.\n", units.Counted(warned, "warning"))
	default:
		fmt.Fprintln(w, "Nothing is wrong.")
	}
	for _, c := range append(byStatus[Fail], byStatus[Warn]...) {
		fmt.Fprintf(w, "\n%-4s  %s\n      %s, %s: %s\n      VERDICT %s\n", strings.ToUpper(string(c.Status)), c.Summary, c.Section, c.Name, c.Detail, c.Verdict)
	}
	section := ""
	for _, c := range byStatus[OK] {
		if c.Section != section {
			section = c.Section
			fmt.Fprintf(w, "\n%s\n", section)
		}
		fmt.Fprintf(w, "  ok  %s\n      %s: %s\n", c.Summary, c.Name, c.Detail)
	}
}
