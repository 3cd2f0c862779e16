package installer

import "fmt"

// Model is one entry in the list of models that a person can pick.
type Model struct {
	ID   string `json:"id"` // what Install takes
	Name string `json:"name"`
	// ShortName is what the command line and the API call it. The store leaves it to whoever knows all the names.
	ShortName   string `json:"short_name"`
	Description string `json:"description"`
	Bytes       int64  `json:"bytes"` // size on disk if installed, else the size of the download
	Installed   bool   `json:"installed"`

	Family  string  `json:"family,omitempty"`  // the sizes of one catalog model or repository share it
	Variant string  `json:"variant,omitempty"` // which size of its family it is: mostly its quantisation
	Licence string  `json:"licence,omitempty"` // empty if unknown
	Quality float64 `json:"quality,omitempty"` // its publisher's task average, of 100; 0 if unknown
	Starter bool    `json:"starter,omitempty"` // small, to show that Shale works

	Images       bool  `json:"images"`                  // it has a picture encoder
	EncoderBytes int64 `json:"encoder_bytes,omitempty"` // what images add to the download; 0 once that is there
	MissingBytes int64 `json:"missing_bytes"`           // still to download, without the encoder

	Partial bool   `json:"partial,omitempty"` // an unfinished download, which Install continues and Delete removes
	Own     bool   `json:"own,omitempty"`     // it is used in place, and Shale never deletes it
	App     string `json:"app,omitempty"`     // the program that an own model belongs to, such as "Ollama"
	Path    string `json:"path,omitempty"`    // the GGUF file, if installed
}

// Fit says how a model suits a PC.
type Fit string

// The verdicts on a model.
const (
	FitUnknown Fit = ""
	Fits       Fit = "fits"
	FitsLowRAM Fit = "fits in low-RAM mode"
	TooLarge   Fit = "too large"
)

// Offer is a model as setup presents it for this PC.
type Offer struct {
	Model
	Fit         Fit    `json:"fit,omitempty"`
	Reason      string `json:"reason,omitempty"` // whole sentences; also says if the disk is too small for the download
	Recommended bool   `json:"recommended,omitempty"`
	// Basis says how far Fit and the plan can be trusted.
	Basis         Basis `json:"basis,omitempty"`
	TrainedTokens int   `json:"trained_tokens,omitempty"` // the longest context that it was made for; 0 if unknown
	Speed         Speed `json:"estimated_speed,omitzero"` // zero if there is no ground for an estimate
}

// Basis is what a model was judged by.
type Basis string

// The bases, from the best to the worst.
const (
	ByHeader  Basis = "header"  // its own, on the disk or on the hub
	ByOutline Basis = "outline" // the catalog's figures, or the header of another size
	BySize    Basis = "size"    // of its files alone: a guess
)

// Speed is a range of tokens a second.
type Speed struct {
	Least int `json:"least"`
	Most  int `json:"most"`
}

// String is empty for the zero Speed.
func (s Speed) String() string {
	switch {
	case s.Most == 0:
		return ""
	case s.Least == 0:
		return fmt.Sprintf("under %d", s.Most)
	}
	return fmt.Sprintf("%d to %d", s.Least, s.Most)
}
