package wire

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"shale/textfile"
	"shale/units"
)

// MaxBodyBytes limits a request, both as it is sent and once it is decompressed.
const MaxBodyBytes = 32 * units.MiB

// ReadJSON decodes the request's body into target, whatever its Content-Type: curl's default is not JSON's.
func ReadJSON(w http.ResponseWriter, r *http.Request, target any) error {
	body, err := ReadText(w, r)
	if err != nil {
		return err
	}
	return Decode(body, target)
}

// ReadText returns the body as UTF-8. Windows tools save files with a byte order mark, or as UTF-16.
func ReadText(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBodyBytes {
		return nil, errTooLarge()
	}
	body, err := inflate(http.MaxBytesReader(w, r.Body, MaxBodyBytes), r.Header.Get("Content-Encoding"))
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch _, refused := errors.AsType[*Problem](err); {
	case refused:
		return nil, err
	case over, len(body) > MaxBodyBytes, errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, errTooLarge()
	case err != nil:
		return nil, badJSON("The request is cut off or damaged: %v. Send it again.", err)
	}
	body, err = textfile.DecodeStrict(body)
	if err != nil { // encoding/json would quietly put U+FFFD in place of each accented letter of another encoding
		return nil, badJSON("The request is not UTF-8 text. Save or send it as UTF-8.")
	}
	return body, nil
}

// inflate stops one byte past the limit.
func inflate(body io.Reader, coding string) ([]byte, error) {
	switch strings.ToLower(strings.TrimSpace(coding)) {
	case "", "identity":
	case "gzip", "x-gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = plain
	case "zstd":
		plain, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBodyBytes))
		if err != nil {
			return nil, err
		}
		defer plain.Close()
		body = plain
	default:
		return nil, Refuse(http.StatusUnsupportedMediaType, "unsupported_encoding",
			"The request is compressed with %q. Use zstd, gzip or no compression.", coding)
	}
	return io.ReadAll(io.LimitReader(body, MaxBodyBytes+1))
}

func errTooLarge() error {
	return Refuse(http.StatusRequestEntityTooLarge, "request_too_large",
		"The request is larger than %s. Send a shorter conversation, or fewer pictures.", units.Bytes(MaxBodyBytes))
}
