package sched

import (
	"slices"
	"sync"
)

// queue holds the jobs that wait for a slot. It serves callers in rounds, one job of each a round, so a caller with
// many waits behind those with few. It is safe for concurrent use.
type queue struct {
	mu      sync.Mutex
	waiting []*job          // in the order of service
	round   int             // of the job last served
	served  map[string]bool // the callers that have had their turn in that round
	closed  bool
}

// add puts a job into the first round in which its caller has none. It fails once the queue is closed.
func (q *queue) add(j *job) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return ErrClosed()
	}
	j.round = q.round
	if q.served[j.Caller] {
		j.round++
	}
	for _, other := range q.waiting {
		if other.Caller == j.Caller {
			j.round = max(j.round, other.round+1)
		}
	}
	// New callers could keep one round open for ever.
	if len(q.served) > mostCallers {
		j.round = max(j.round, q.round+1)
	}
	at := slices.IndexFunc(q.waiting, func(other *job) bool { return other.round > j.round })
	if at < 0 {
		at = len(q.waiting)
	}
	q.waiting = slices.Insert(q.waiting, at, j)
	return nil
}

// mostCallers is how many callers one round serves before it takes no new ones.
const mostCallers = 16

// addFirst puts a job that had a slot before all others.
func (q *queue) addFirst(j *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	j.round = q.round
	q.waiting = slices.Insert(q.waiting, 0, j)
}

// next removes and returns the first job, if there is one and it fits.
func (q *queue) next(fits func(*job) bool) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 || !fits(q.waiting[0]) {
		return nil
	}
	j := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	if j.round > q.round || q.served == nil {
		q.round = j.round
		q.served = map[string]bool{}
	}
	q.served[j.Caller] = true
	return j
}

// withdraw removes a job, and reports whether it was waiting.
func (q *queue) withdraw(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, j)
	if i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	return i >= 0
}

// close removes and returns all jobs, and has add fail from now on.
func (q *queue) close() []*job {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs := q.waiting
	q.waiting = nil
	q.closed = true
	return jobs
}
