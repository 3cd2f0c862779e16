package ollama

import (
	"bytes"
	"encoding/json"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
)

// A generate request's context is a list of numbers that the client sends back to go on with a conversation. Ollama
// gives the prompt's tokens. Shale gives the turns as JSON, so that they pass through the template like any others: a
// marker in them stays text, and another model can take over.
const (
	contextVersion = 1<<24 + 1 // the list's first number; no token and no packed bytes have it
	bytesPerNumber = 3         // so that each fits a client's signed 32 bits
)

// pastTurn is a message without its pictures, which Ollama's context loses too.
type pastTurn struct {
	Role     chat.Role `json:"role"`
	Text     string    `json:"text"`
	Thinking string    `json:"thinking,omitzero"`
}

func packContext(turns []pastTurn) []int {
	text, _ := wire.Marshal(turns) // strings always encode
	text = append(text, bytes.Repeat([]byte(" "), bytesPerNumber-1)...)
	numbers := []int{contextVersion}
	for ; len(text) >= bytesPerNumber; text = text[bytesPerNumber:] {
		numbers = append(numbers, int(text[0])<<16|int(text[1])<<8|int(text[2]))
	}
	return numbers
}

func unpackContext(numbers []int) (turns []pastTurn, err error) {
	if len(numbers) == 0 {
		return nil, nil
	}
	text := make([]byte, 0, bytesPerNumber*len(numbers))
	for _, n := range numbers[1:] {
		text = append(text, byte(n>>16), byte(n>>8), byte(n))
	}
	if numbers[0] != contextVersion || json.Unmarshal(text, &turns) != nil {
		return nil, wire.Invalid("context", "This context is not one that Shale gave. Send that of an earlier reply unchanged, or leave it out.")
	}
	return turns, nil
}
