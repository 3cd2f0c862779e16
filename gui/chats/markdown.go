package chats

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Markdown writes the versions of a chat that are shown as one document: its files and pictures are inside it. What the
// user wrote stays text, whatever marks it holds.
func (s *Store) Markdown(c Chat) string {
	var doc, pictures strings.Builder
	fmt.Fprintf(&doc, "# %s\n", escaped(c.Name()))
	if c.System != "" {
		fmt.Fprintf(&doc, "\n## System prompt\n\n%s\n", literal(c.System))
	}
	for i, turn := range c.Turns {
		doc.WriteString("\n## You\n")
		shown := turn.Pictures
		for _, file := range turn.Files {
			shown = slices.Concat(shown, file.Scans)
			s.writeFile(&doc, file)
		}
		for j, picture := range shown {
			data, err := s.ReadPicture(picture)
			if err != nil {
				fmt.Fprintf(&doc, "\n*The picture %s is missing.*\n", escaped(picture.Name))
				continue
			}
			label := fmt.Sprintf("picture-%d-%d", i+1, j+1)
			fmt.Fprintf(&doc, "\n![%s][%s]\n", escaped(picture.Name), label)
			fmt.Fprintf(&pictures, "\n[%s]: data:%s;base64,%s\n", label, mediaType(data), base64.StdEncoding.EncodeToString(data))
		}
		if turn.Prompt != "" {
			fmt.Fprintf(&doc, "\n%s\n", literal(turn.Prompt))
		}
		writeReply(&doc, turn.Reply)
	}
	return doc.String() + pictures.String()
}

func (s *Store) writeFile(doc *strings.Builder, file File) {
	text, err := s.ReadFile(file)
	if err != nil {
		fmt.Fprintf(doc, "\n*The file %s is missing.*\n", escaped(file.Name))
	} else if text != "" {
		fmt.Fprintf(doc, "\n*%s*\n\n%s\n", escaped(file.Name), literal(text))
	}
}

func writeReply(doc *strings.Builder, r Reply) {
	fmt.Fprintf(doc, "\n## %s\n", escaped(cmp.Or(r.Model, "Model")))
	if r.Thinking != "" {
		fmt.Fprintf(doc, "\n<details><summary>Thinking</summary>\n\n%s\n\n</details>\n", literal(r.Thinking))
	}
	if r.Answer != "" {
		fmt.Fprintf(doc, "\n%s\n", closeFence(strings.TrimRight(r.Answer, "\n")))
	}
	if r.Cause != "" {
		fmt.Fprintf(doc, "\n*%s*\n", escaped(r.Cause))
	}
}

// mediaType knows every format of a picture but TIFF.
func mediaType(data []byte) string {
	if kind := http.DetectContentType(data); strings.HasPrefix(kind, "image/") {
		return kind
	}
	return "image/tiff"
}

// marks can begin or end something within a line of Markdown.
const marks = "\\`*_[]<>&#~|$"

// escaped is text for one line.
func escaped(text string) string {
	var out strings.Builder
	for _, r := range strings.Join(strings.Fields(text), " ") {
		if strings.ContainsRune(marks, r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// literal leaves a plain sentence as it is, and fences anything else, which keeps it readable in the file too.
func literal(text string) string {
	text = strings.TrimRight(text, "\n")
	if !strings.ContainsAny(text, marks+"\r\n") && regexp.MustCompile(`^\pL`).MatchString(text) {
		return text
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + text + "\n" + fence
}

// closeFence ends the code block in which a reply was stopped, or it would swallow the rest of the document. One that
// is indented belongs to a list, and ends with it.
func closeFence(answer string) string {
	var open string
	for line := range strings.Lines(answer) {
		if open != "" {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, open) && strings.Trim(line, open[:1]) == "" {
				open = ""
			}
		} else if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			if info := strings.TrimLeft(line, line[:1]); line[0] == '~' || !strings.Contains(info, "`") {
				open = strings.TrimSuffix(line, info)
			}
		}
	}
	if open == "" {
		return answer
	}
	return answer + "\n" + open
}
