package terminal

import (
	"fmt"
	"io"
	"strings"

	"shale/installer/settings"
	"shale/internal/fault"
)

// Report prints an error as its cause and, below, its remedy. A setting that it names is given as its flag.
func Report(w io.Writer, err error) {
	cause, remedy := fault.ExplainWith(err, func(key string) string {
		if name := settings.FlagOf(key).Name; name != "" {
			return "--" + name
		}
		return ""
	})
	fmt.Fprintln(w, cause)
	if remedy != "" {
		fmt.Fprintln(w, remedy)
	}
}

// ReportSettings tells of a mistake in the settings file, and of the keys in it that Shale passes over.
func ReportSettings(w io.Writer, live *settings.Live) {
	now, mistake := live.Snapshot()
	if mistake != nil {
		Report(w, mistake)
	}
	if len(now.Unknown) > 0 {
		fmt.Fprintf(w, "Shale passes over a part of %s.\n%s\n", live.SettingsPath(), strings.Join(now.Unknown, "\n"))
	}
}
