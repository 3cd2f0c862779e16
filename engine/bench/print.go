package bench

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"shale/internal/units"
)

// Print writes the report for a terminal.
func (r Report) Print(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s (%s)", r.Device, r.Backend)
	if r.VRAMBytes > 0 {
		fmt.Fprintf(&text, ", %s of VRAM; %s", units.Bytes(r.VRAMBytes), r.CPU)
	}
	text.WriteString("\n")
	if t := r.Tier; t != nil {
		fmt.Fprintf(&text, "Cache: %s of %s experts in %s. Chunk: %s. Link: %.1f GB/s. CPU: %.1f GB/s of experts on %d threads.\n",
			units.Count(t.Slots), units.Count(t.Experts), units.Bytes(t.CacheBytes), units.Count(t.Chunk), t.LinkBytesPerSecond/1e9, t.CPUBytesPerSecond/1e9, t.Threads)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	test := ""
	for _, row := range r.Rows {
		if row.Test != test {
			test = row.Test
			fmt.Fprintf(table, "\t\t\t\t\n%s\t%s\tspread\tShale is\t\n", test, row.Unit)
		}
		ratio := ""
		if row.Contender != Shale && row.Ratio > 0 {
			ratio = fmt.Sprintf("%.2fx", row.Ratio)
		}
		decimals := 1
		if row.Unit == inSeconds {
			decimals = 2
		}
		fmt.Fprintf(table, "  %s\t%8.*f\t%5.0f%%\t%8s\t%s\n", row.Contender, decimals, row.Median, 100*row.Spread, ratio, row.remark())
	}
	if err := table.Flush(); err != nil {
		return err
	}
	text.WriteString("\n")
	for _, row := range r.Rows {
		if row.Routes != nil {
			fmt.Fprintf(&text, "Shale's %s:\n%s", row.Test, row.Routes.profile())
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintln(&text, note)
	}
	for line := range strings.Lines(strings.TrimRight(text.String(), "\n")) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (row *Row) remark() string {
	switch {
	case row.Routes != nil && row.TokensPerPass > 1:
		return fmt.Sprintf("hit rate %s, %.1f tokens a pass", percent(row.Routes.Cached, row.Routes.total()), row.TokensPerPass)
	case row.Routes != nil:
		return "hit rate " + percent(row.Routes.Cached, row.Routes.total())
	case row.Chunk > 0:
		return "chunks of " + units.Count(row.Chunk)
	}
	return ""
}

func (r *Routes) total() int64 { return r.Cached + r.Guessed + r.Copied + r.Computed }

func (r *Routes) profile() string {
	misses := r.total() - r.Cached
	ms := func(d time.Duration) float64 { return d.Seconds() * 1e3 / float64(max(r.Passes, 1)) }
	text := fmt.Sprintf("  misses: %s prefetched (%s of the guesses were right), %s copied on demand, %s on the CPU\n"+
		"  a pass: %.1f ms waiting for the card, %.1f ms for the CPU's experts, %.1f ms routing and launching\n",
		percent(r.Guessed, misses), percent(r.Guessed, r.Guesses), percent(r.Copied, misses), percent(r.Computed, misses),
		ms(r.Wait), ms(r.CPU), ms(r.Own))
	text += fmt.Sprintf("  outside the tier: %.1f ms for the draft head, %.1f ms for the rest; %d of %d passes needed a new graph\n",
		ms(r.Head), ms(r.Rest), r.Graphs, r.Passes)
	if r.KVReads > 0 {
		text += fmt.Sprintf("  streamed KV: %s of its reads were served by the card\n", percent(r.KVHits, r.KVReads))
	}
	return text
}

func percent(part, whole int64) string {
	if whole == 0 {
		return "0%"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}
