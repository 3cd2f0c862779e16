package installer

import (
	"context"
	"slices"
	"sync"

	"shale/installer/download"
)

// Job is one install at work. It has its own progress, pause and cancel, and nothing else waits for it.
type Job struct {
	*download.Tracker
	id     int64
	ref    string
	cancel context.CancelFunc
	list   *jobList
	ended  chan struct{}
}

// JobStatus is a snapshot of a Job.
type JobStatus struct {
	ID       int64
	Ref      string // the model, as it was named
	Step     download.Step
	Transfer download.Transfer
}

type jobList struct {
	mu      sync.Mutex // guards the fields below
	lastID  int64
	running []*Job // oldest first
}

// Begin lists a job until its End. The caller does the work, with the returned context and the job's Tracker.
func (s *Store) Begin(ctx context.Context, ref string) (context.Context, *Job) {
	ctx, cancel := context.WithCancel(ctx)
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	s.jobs.lastID++
	job := &Job{Tracker: download.NewTracker(nil), id: s.jobs.lastID, ref: ref, cancel: cancel, list: &s.jobs, ended: make(chan struct{})}
	s.jobs.running = append(s.jobs.running, job)
	return ctx, job
}

// Cancel ends the job's context. What has been downloaded is kept.
func (j *Job) Cancel() { j.cancel() }

// End takes the job off the list. Call it once.
func (j *Job) End() {
	j.cancel()
	defer close(j.ended)
	j.list.mu.Lock()
	defer j.list.mu.Unlock()
	j.list.running = slices.DeleteFunc(j.list.running, func(other *Job) bool { return other == j })
}

// Jobs lists the jobs under way, oldest first. It is cheap enough to poll.
func (s *Store) Jobs() (all []JobStatus) {
	s.jobs.mu.Lock()
	defer s.jobs.mu.Unlock()
	for _, j := range s.jobs.running {
		all = append(all, JobStatus{ID: j.id, Ref: j.ref, Step: j.Step(), Transfer: j.Transfer()})
	}
	return all
}

// PauseJob holds a job's download. Like ResumeJob and CancelJob, it does nothing to a job that has ended.
func (s *Store) PauseJob(id int64) { s.jobs.with(id, (*Job).Pause) }

// ResumeJob continues a paused download.
func (s *Store) ResumeJob(id int64) { s.jobs.with(id, (*Job).Resume) }

// CancelJob ends a job, and no other.
func (s *Store) CancelJob(id int64) { s.jobs.with(id, (*Job).Cancel) }

// CancelJobsOf cancels the jobs that install the model with a StoredID, and waits for their End.
func (s *Store) CancelJobsOf(ctx context.Context, id string) error {
	s.jobs.mu.Lock()
	running := slices.Clone(s.jobs.running)
	s.jobs.mu.Unlock()
	for _, j := range running {
		if s.StoredID(j.ref) != id {
			continue
		}
		j.Cancel()
		select {
		case <-j.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (l *jobList) with(id int64, act func(*Job)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range l.running {
		if j.id == id {
			act(j)
		}
	}
}
