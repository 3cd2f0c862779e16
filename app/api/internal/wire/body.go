package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"shale/engine"
	"shale/internal/textfile"
	"shale/internal/units"
)

// MaxBodyBytes limits a request, both as it is sent and once it is decompressed.
const MaxBodyBytes = 32 * units.MiB

// UploadTimeout is how long a client may take to send a whole request.
const UploadTimeout = time.Minute

// ReadRequest decodes the request's body into target, whatever its Content-Type, since curl's default is not JSON's. It
// returns what translate then makes of it.
func ReadRequest(w http.ResponseWriter, r *http.Request, target any, translate func() (engine.Request, error)) (out engine.Request, err error) {
	err = ReadText(w, r, func(text []byte) (err error) {
		if err := Decode(text, target); err != nil {
			return err
		}
		out, err = translate()
		return err
	})
	return out, err
}

// ReadJSON decodes the request's body into target.
func ReadJSON(w http.ResponseWriter, r *http.Request, target any) error {
	return ReadText(w, r, func(text []byte) error { return Decode(text, target) })
}

// ReadText passes the body to parse as UTF-8. Windows tools save files with a byte order mark, or as UTF-16.
func ReadText(w http.ResponseWriter, r *http.Request, parse func(text []byte) error) error {
	if r.ContentLength > MaxBodyBytes {
		return errTooLarge()
	}
	share, last := shareOf(r), time.Now().Add(UploadTimeout)
	body, err := share.ReadAll(r.Body, func(deadline time.Time) {
		if deadline.After(last) {
			deadline = last
		}
		_ = http.NewResponseController(w).SetReadDeadline(deadline) // a reader without deadlines still works
	})
	if err == nil {
		body, err = share.inflate(r.Context(), body, r.Header.Get("Content-Encoding"))
	}
	if err != nil {
		share.Release()
		return explainUnread(err)
	}
	text, err := textfile.DecodeStrict(body)
	if err != nil { // encoding/json would quietly put U+FFFD in place of each accented letter of another encoding
		return badJSON("The request is not UTF-8 text. Save or send it as UTF-8.")
	}
	return share.Parse(r.Context(), text, func() error { return parse(text) })
}

// ReadStored decodes a list of JSON values into target, and then calls use. It is for stored items that a request
// refers to, which count against the limits as if the request had held them.
func ReadStored[T any](r *http.Request, items []json.RawMessage, target *T, use func() error) error {
	size := len("[]")
	for _, item := range items {
		size += len(item) + len(",")
	}
	if size > MaxBodyBytes {
		return errTooLarge()
	}
	share := shareOf(r)
	held := share.bytes
	if err := share.resize(held + size); err != nil {
		return err
	}
	text := append(make([]byte, 0, size), '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, item...)
	}
	text = append(text, ']')
	return share.parseBeside(r.Context(), held, text, func() error {
		if err := Decode(text, target); err != nil {
			return err
		}
		return use()
	})
}

func explainUnread(err error) error {
	switch _, refused := errors.AsType[*Problem](err); {
	case refused, errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errTooLarge()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Refuse(http.StatusRequestTimeout, "request_timeout", "The request stopped coming before its end. Send it again.")
	}
	return badJSON("The request is cut off or damaged: %v. Send it again.", err)
}

func (s *Share) inflate(ctx context.Context, packed []byte, coding string) ([]byte, error) {
	coding = strings.ToLower(strings.TrimSpace(coding))
	if coding == "" || coding == "identity" {
		return packed, nil
	}
	if err := s.budget.inflating.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.budget.inflating.Release(1)
	switch coding {
	case "gzip", "x-gzip":
		plain, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		return s.ReadAll(plain, nil)
	case "zstd":
		plain, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBodyBytes))
		if err != nil {
			return nil, err
		}
		defer plain.Close()
		return s.ReadAll(plain, nil)
	}
	return nil, Refuse(http.StatusUnsupportedMediaType, "unsupported_encoding",
		"The request is compressed with %.40q. Use zstd, gzip or no compression.", coding)
}

// AnswerEarly lets answer reply to a request that is still being sent, and then drops the rest of it. Many clients read
// nothing until they have sent all, and would only see their connection break.
func AnswerEarly(w http.ResponseWriter, r *http.Request, answer func()) {
	control := http.NewResponseController(w)
	early := control.EnableFullDuplex() == nil
	w.Header().Set("Connection", "close")
	answer()
	if early && control.Flush() == nil {
		_ = control.SetReadDeadline(time.Now().Add(UploadTimeout))
		_, _ = io.CopyN(io.Discard, r.Body, MaxBodyBytes) // the client may have given up
	}
}

func errTooLarge() error {
	return Refuse(http.StatusRequestEntityTooLarge, "request_too_large",
		"The request is larger than %s. Send a shorter conversation, or fewer pictures.", units.Bytes(MaxBodyBytes))
}
