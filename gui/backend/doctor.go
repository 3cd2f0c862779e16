package backend

import "context"

// Doctor examines the PC.
type Doctor interface {
	// Examine calls found with each check as it ends. It fails only when ctx ends.
	Examine(ctx context.Context, found func(Check)) error
}

// Check is one finding.
type Check struct {
	Warns, Failed   bool
	Summary, Advice string // in plain words; a check that passed has no advice
	Action          Action

	Section, Name, Detail, Verdict string // the technical account
}

// Action is what can be done about a check. The zero Action is none.
type Action struct {
	Button string
	// Setting is a key to give Value. Without one, the button opens the setup.
	Setting, Value string
}
