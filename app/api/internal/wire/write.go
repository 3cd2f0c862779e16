package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// WriteTimeout is how long a client may take no bytes before it counts as gone.
const WriteTimeout = time.Minute

const jsonType = "application/json"

// Marshal leaves <, > and & as they are: some clients search an error's raw body for its words. No reply is ever
// taken for HTML.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

// WriteJSON sends a whole reply. A client that has gone cannot be told that it missed it.
func WriteJSON(w http.ResponseWriter, status int, reply any) {
	body, err := Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	Write(w, status, jsonType, append(body, '\n'))
}

// WriteProblem sends a dialect's body for a problem, with its status and headers.
func WriteProblem(w http.ResponseWriter, p *Problem, body any) {
	switch p.Status {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	WriteJSON(w, p.Status, body)
}

// Write sends a whole reply of any type.
func Write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body))) // so a client sees its end while the handler still runs
	begin(w, status, contentType)
	_ = write(w, body)
}

func begin(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}

func write(w http.ResponseWriter, data []byte) error {
	// A writer without deadlines still works.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(WriteTimeout))
	_, err := w.Write(data)
	return err
}
