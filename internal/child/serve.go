package child

import (
	"encoding/gob"
	"os"
	"time"
)

// greeting is a child's first message. It is ready unless there is a failure.
type greeting struct{ Failure string }

// Serve returns at once, unless this process is one of the pool's children. A child calls prepare, limits its memory,
// and has the function that it got do each job. It calls sent after each result, and ends once its parent has gone.
func (p *Pool[Job, Result]) Serve(prepare func() (do func(Job) Result, err error), sent func(Result)) {
	if len(os.Args) != 2 || os.Args[1] != p.kind.Flag {
		return
	}
	jobs, results := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	do, err := prepare()
	if err == nil {
		err = limitMemory(p.kind.MemoryBytes)
	}
	if err != nil {
		_ = results.Encode(greeting{Failure: err.Error()}) // the parent may have gone
		os.Exit(0)
	}
	err = results.Encode(greeting{})
	for err == nil {
		var job Job
		if jobs.Decode(&job) != nil {
			break
		}
		orphaned := time.AfterFunc(2*p.kind.MostJobTime, func() { os.Exit(0) })
		result := do(job)
		orphaned.Stop()
		err = results.Encode(result)
		sent(result)
	}
	os.Exit(0)
}
