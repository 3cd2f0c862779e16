package document

import (
	"bytes"
	"strings"

	"shale/internal/fault"
	"shale/internal/sniff"
	"shale/internal/textfile"
)

// readText refuses another encoding, since a guess would change its letters without a word.
func readText(name string, data []byte) (string, error) {
	decoded, err := textfile.DecodeStrict(data)
	isText := err == nil && !bytes.ContainsRune(decoded, 0)
	if other := refuseOtherFormat(name, data); other != nil && !isText {
		return "", other
	}
	switch {
	case bytes.ContainsRune(decoded, 0), err != nil && bytes.ContainsRune(data, 0):
		return "", fault.New(fault.Unsupported, "%s holds zero bytes, so it is not text in UTF-8, or in UTF-16 with a byte order mark.", name).
			Fix("If it is text, open it in an editor and save it as UTF-8.")
	case len(decoded) > 2*MaxTextBytes: // even if all of it is line endings
		return "", tooMuchText(name)
	case err != nil:
		return "", fault.New(fault.Unsupported, "%s is not UTF-8 text: line %d is in another encoding, such as Windows' ANSI, or is cut off.",
			name, 1+bytes.Count(decoded, []byte("\n"))).Fix("Open it in an editor and save it as UTF-8.")
	}
	text := withoutBlankEnd(textfile.Decode(decoded))
	switch {
	case len(text) > MaxTextBytes:
		return "", tooMuchText(name)
	case strings.TrimSpace(text) == "":
		return "", fault.New(fault.Invalid, "%s is empty.", name).Fix("Save or download it again.")
	}
	return text, nil
}

// withoutBlankEnd keeps the last line that has anything in it whole.
func withoutBlankEnd(text string) string {
	end := len(strings.TrimRight(text, " \t\n"))
	spaces, _, _ := strings.Cut(text[end:], "\n")
	return text[:end+len(spaces)]
}

// refuseOtherFormat names the kind of a file that is no text. A web page may only be in another encoding.
func refuseOtherFormat(name string, data []byte) error {
	const oldOffice = "\xd0\xcf\x11\xe0"
	switch kind := sniff.Of(data); {
	case kind == sniff.Zip, sniff.Starts(data, oldOffice):
		return fault.New(fault.Unsupported, "%s is an office document or an archive, which Shale cannot read.", name).
			Fix("Save it as a PDF or as plain text, or unpack it.")
	case kind != sniff.Unknown && kind != sniff.WebPage:
		return fault.New(fault.Unsupported, "%s is %s, which Shale cannot read.", name, kind).Fix(chooseAnother)
	}
	return nil
}
