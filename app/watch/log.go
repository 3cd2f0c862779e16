package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// The folders in the Shale home.
const (
	LogFolder   = "logs"
	CrashFolder = "crashes"
)

const (
	logBytes = 2 << 20
	logFiles = 4
)

// log is shale.log and its forerunners, shale.1.log being the latest. A file is open only for one write, so that
// several Shales can share it, and Windows lets it be renamed.
type log struct {
	dir       string
	mostBytes int64
}

func logIn(home string) log { return log{filepath.Join(home, LogFolder), logBytes} }

func (l log) path(age int) string {
	if age == 0 {
		return filepath.Join(l.dir, "shale.log")
	}
	return filepath.Join(l.dir, fmt.Sprintf("shale.%d.log", age))
}

func stamped(text string) string {
	return "time=" + time.Now().Format("2006-01-02T15:04:05.000Z07:00") + " " + text
}

func (l log) note(format string, args ...any) {
	l.append([]byte(stamped(fmt.Sprintf(format, args...)) + "\n"))
}

// append drops its errors: a full or read-only disk must not stop the app.
func (l log) append(lines []byte) {
	if len(lines) == 0 {
		return
	}
	if now, err := os.Stat(l.path(0)); err != nil {
		_ = os.MkdirAll(l.dir, 0o700)
	} else if now.Size()+int64(len(lines)) > l.mostBytes {
		l.rotate()
	}
	if f, err := os.OpenFile(l.path(0), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = f.Write(lines)
		_ = f.Close()
	}
}

// rotate moves the newest file first, so that the old ones stay while a viewer on Windows holds it.
func (l log) rotate() {
	aside := l.path(0) + ".old"
	if os.Rename(l.path(0), aside) != nil {
		return
	}
	for age := logFiles - 1; age > 1; age-- {
		_ = os.Rename(l.path(age-1), l.path(age))
	}
	_ = os.Rename(aside, l.path(1))
}
