// Package refusal remembers the requests that the API has turned away, so that a wrongly set app leaves a trace.
package refusal

import (
	"slices"
	"sync"
	"time"
)

// Kept is how many different refusals a Log holds.
const Kept = 20

// Refusal is a request and why it was refused. It holds no key and nothing of the request's body, and its texts are short.
type Refusal struct {
	Method, Route string
	Program       string // as it names itself; empty if it does not
	Computer      string // its address; empty for this one
	Page          string // the origin of the web page that sent it, if one did
	Host          string // the name that it used for this computer, if that was the reason
	Status        int
	Code          string // as in the API's errors, such as "invalid_api_key"
	Message       string // what the program was told, less what that quoted
}

// Record is a refusal with its repeats.
type Record struct {
	Refusal
	Last  time.Time
	Count int
}

// Log is safe for concurrent use. The zero value is empty.
type Log struct {
	mu      sync.Mutex // guards records
	records []Record
}

// Add counts a repeat in its earlier record, so that an app that keeps trying pushes no other out.
func (l *Log) Add(r Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record := Record{Refusal: r, Last: time.Now(), Count: 1}
	if i := slices.IndexFunc(l.records, func(earlier Record) bool { return earlier.Refusal == r }); i >= 0 {
		record.Count += l.records[i].Count
		l.records = slices.Delete(l.records, i, i+1)
	}
	l.records = slices.Insert(l.records[:min(len(l.records), Kept-1)], 0, record)
}

// Records returns a copy, newest first.
func (l *Log) Records() []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.records)
}
