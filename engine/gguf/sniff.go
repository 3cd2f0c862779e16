package gguf

import (
	"strings"

	"shale/internal/fault"
	"shale/internal/sniff"
)

// checkMagic accepts the start of a GGUF file. For any other it names what people most often have instead.
func checkMagic(path string, start []byte) error {
	raw := string(start)
	switch {
	case raw == "":
		return fault.New(fault.Damaged, "%s is empty.", path).Fix(downloadAgain)
	case strings.HasPrefix(raw, magic), strings.HasPrefix(magic, raw):
		return nil
	case strings.Trim(raw, "\x00") == "":
		return fault.New(fault.Damaged, "%s starts with zeros, as an unfinished download does.", path).Fix(downloadAgain)
	}
	kind := sniff.Of(start)
	remedy := "Choose a model file, or download this one again."
	switch kind {
	case sniff.Unknown:
		return fault.New(fault.Damaged, "%s is not a GGUF model.", path).Fix("%s", remedy)
	case sniff.OldGGML:
		return fault.New(fault.Unsupported, "%s is %s, which GGUF replaced.", path, kind).Fix("Download a GGUF file of this model.")
	case sniff.Safetensors:
		remedy = "Choose the folder that holds it and its config.json, or a GGUF file."
	case sniff.WebPage:
		remedy = "Download the file itself, with the page's download button. The site may want you to sign in first."
	case sniff.LFSPointer:
		remedy = `Run "git lfs pull" in its folder to fetch the model.`
	case sniff.Zip:
		remedy = "Unpack it, or download a GGUF file of this model."
	}
	return fault.New(fault.Damaged, "%s is %s, not a GGUF model.", path, kind).Fix("%s", remedy)
}
