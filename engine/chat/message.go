// Package chat turns a conversation into a prompt with the model's own template, and the model's output back into
// thinking and an answer. It loads no native library.
package chat

// Role says who wrote a message.
type Role string

// The roles of a conversation.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of a conversation. Its text is only ever text: it cannot open or close a turn.
type Message struct {
	Role     Role
	Text     string
	Thinking string // an assistant's reasoning, shown to the model again where its template wants it
}

// Effort is how hard a thinking model should think. Models that cannot think ignore it.
type Effort int

// The efforts. EffortDefault leaves the choice to the template.
const (
	EffortDefault Effort = iota
	EffortOff
	EffortLow
	EffortMedium
	EffortHigh
)
