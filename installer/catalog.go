// Package installer fetches and keeps what Shale needs on disk: models and
// llama.cpp's libraries.
package installer

// Model is one entry in the list of models that a person can pick.
type Model struct {
	ID          string // what Fetch takes
	Name        string
	Description string
	Bytes       int64 // size on disk if installed, else the size of the download
	Installed   bool
}
