package gguf

import (
	"strings"

	"shale/internal/fault"
)

const sniffBytes = 512

// checkMagic accepts the start of a GGUF file. For any other it names what people most often have instead.
func checkMagic(path string, start []byte) error {
	raw := string(start)
	text := strings.ToLower(strings.TrimLeft(raw, "\ufeff \t\r\n"))
	is := func(what string) *fault.Error {
		return fault.New(fault.Damaged, "%s is %s, not a GGUF model.", path, what)
	}
	switch {
	case raw == "":
		return fault.New(fault.Damaged, "%s is empty.", path).Fix(downloadAgain)
	case strings.HasPrefix(raw, magic), strings.HasPrefix(magic, raw):
		return nil
	case len(raw) > 8 && raw[4:9] == "\x00\x00\x00\x00{":
		return is("a safetensors file").Fix("Choose the folder that holds it and its config.json, or a GGUF file.")
	case startsWithAny(text, "<!doctype", "<html", "<head", "<?xml", "<!--"):
		return is("a web page").Fix("Download the file itself, with the page's download button. The site may want you to sign in first.")
	case strings.HasPrefix(text, "version https://git-lfs"):
		return is("a Git LFS pointer").Fix("Run \"git lfs pull\" in its folder to fetch the model.")
	case startsWithAny(raw, "lmgg", "fmgg", "tjgg", "algg"):
		return fault.New(fault.Unsupported, "%s is in the old GGML format, which GGUF replaced.", path).
			Fix("Download a GGUF file of this model.")
	case strings.HasPrefix(raw, "PK\x03\x04"):
		return is("a zip archive or a PyTorch checkpoint").Fix("Unpack it, or download a GGUF file of this model.")
	case strings.Trim(raw, "\x00") == "":
		return fault.New(fault.Damaged, "%s starts with zeros, as an unfinished download does.", path).Fix(downloadAgain)
	}
	return fault.New(fault.Damaged, "%s is not a GGUF model.", path).Fix("Choose a model file, or download this one again.")
}

func startsWithAny(s string, prefixes ...string) bool {
	for _, p := range prefixes {
		if strings.HasPrefix(s, p) {
			return true
		}
	}
	return false
}
