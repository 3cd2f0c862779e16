package format

// DeltaKind says what a Delta is.
type DeltaKind int

// A call is one DeltaCallStart, one or more DeltaCallArguments and a DeltaCallEnd, with nothing else between them.
const (
	DeltaAnswer        DeltaKind = iota // Text continues the answer
	DeltaThinking                       // Text continues the reasoning
	DeltaCallStart                      // Text is the tool's name
	DeltaCallArguments                  // Text continues the arguments, which join to one valid JSON object
	DeltaCallEnd                        // the call is whole and may be run; Text is empty
)

// Delta is the next piece of a reply. Its text is whole, valid UTF-8.
type Delta struct {
	Kind DeltaKind
	Text string
}

// Ending says whether more of a reply may come.
type Ending int

// The endings.
const (
	Running Ending = iota
	Ended          // by the model
	CutOff         // by a limit
)
