package installer

// Model is one entry in the list of models that a person can pick.
type Model struct {
	ID          string `json:"id"` // what Install takes
	Name        string `json:"name"`
	Description string `json:"description"`
	Bytes       int64  `json:"bytes"` // size on disk if installed, else the size of the download
	Installed   bool   `json:"installed"`

	Family  string  `json:"family,omitempty"`  // the sizes of one catalog model share it
	Licence string  `json:"licence,omitempty"` // empty if unknown
	Quality float64 `json:"quality,omitempty"` // its publisher's task average, of 100; 0 if unknown
	Starter bool    `json:"starter,omitempty"` // small, to show that Shale works

	Images       bool  `json:"images"`                  // it has an image encoder
	EncoderBytes int64 `json:"encoder_bytes,omitempty"` // what images add to the download; 0 once that is there
	MissingBytes int64 `json:"missing_bytes"`           // still to download, without the encoder

	Partial bool   `json:"partial,omitempty"` // an unfinished download, which Install continues and Delete removes
	Own     bool   `json:"own,omitempty"`     // the user's own file, which Shale never deletes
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
}
