// Package chat turns a conversation into a prompt with the model's own template, and the model's output back into
// thinking, an answer and tool calls. It loads no native library.
package chat

import "encoding/json"

// Role says who wrote a message.
type Role string

// The roles of a conversation.
const (
	System     Role = "system"
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// Message is one turn of a conversation. Its text is only ever text: it cannot open or close a turn.
type Message struct {
	Role     Role
	Text     string
	Thinking string    // an assistant's reasoning, shown to the model again where its template wants it
	Pictures []Picture // in the order of their places
	Files    []File    // in the order of their places; the engine turns them into text and pictures for the template
	Calls    []Call    // what an assistant called after its text
	CallID   string    // the call that a ToolResult answers

	instruction string // Shale's own words after Text, in which markers are real
	stray       bool   // a ToolResult that follows no call
}

// Picture is an image file within a message.
type Picture struct {
	At   int    // its place, as a byte offset into the message's text
	Data []byte // the file as it came
}

// File is a PDF or a text file within a message.
type File struct {
	At       int // its place, as a byte offset into the message's text
	Pictures int // how many of the message's pictures come before it
	Name     string
	Data     []byte
	Fresh    bool // the user has just sent it
}

// Call is one use of a tool.
type Call struct {
	ID        string
	Name      string
	Arguments string // JSON text, an object
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage // a JSON schema as the client wrote it; empty for a tool without arguments
	Strict      bool            // each call fits all of the schema, whatever the ToolChoice, or the request is refused
	// Unseen, if set, is the schema that calls are held to in the place of Parameters. The model does not read it.
	Unseen json.RawMessage
}
