package chat

// EndThinking closes a think block. Put into the reply as if the model had written it, it makes the model answer.
const EndThinking = "\n" + thinkClose + "\n\n"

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
