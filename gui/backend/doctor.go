package backend

import "context"

// Doctor examines the PC.
type Doctor interface {
	// Examine calls found with each check as it ends. It fails only when ctx ends.
	Examine(ctx context.Context, found func(Check)) error
}

// Check is one finding.
type Check struct {
	Section, Name   string
	Warns, Failed   bool
	Detail, Verdict string
}
