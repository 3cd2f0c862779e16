package chats

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Entry is a chat in a list.
type Entry struct {
	ID, Name string
	Updated  time.Time
	// Turn and Excerpt say where a search found its first word. Excerpt is empty if no message holds it.
	Turn    int
	Excerpt string
}

// Entry is how a list shows the chat.
func (c Chat) Entry() Entry { return Entry{ID: c.ID, Name: c.Name(), Updated: c.Updated} }

// Sort puts the newest first.
func Sort(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.ID, a.ID)) })
}

// Find lists the chats that hold every word of query in their name, messages or pictures' names, newest first. Case
// and the Unicode form of a letter do not matter, and an empty query finds all. Each file that cannot be read is an
// error in problems. When ctx ends, it returns what it has found until then.
func (s *Store) Find(ctx context.Context, query string) (found []Entry, problems []error) {
	words := strings.Fields(fold(query))
	for c, err := range s.each {
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			problems = append(problems, err)
		} else if entry, ok := c.match(words); ok {
			found = append(found, entry)
		}
	}
	Sort(found)
	return found, problems
}

func fold(text string) string { return cases.Fold().String(norm.NFKC.String(text)) }

func (c Chat) match(words []string) (Entry, bool) {
	entry := c.Entry()
	if len(words) == 0 {
		return entry, true
	}
	missing := slices.Clone(words)
	strike := func(folded string) {
		missing = slices.DeleteFunc(missing, func(word string) bool { return strings.Contains(folded, word) })
	}
	strike(fold(entry.Name))
	for i, turn := range c.Turns {
		texts := []string{turn.Prompt, turn.Reply.Answer}
		for _, picture := range turn.Pictures {
			texts = append(texts, picture.Name)
		}
		for _, text := range texts {
			folded := fold(text)
			strike(folded)
			if entry.Excerpt == "" && strings.Contains(folded, words[0]) {
				entry.Turn, entry.Excerpt = i, around(text, words[0])
			}
		}
	}
	return entry, len(missing) == 0
}

// around quotes text from shortly before the place that holds a folded word. Folding changes lengths, so the place is
// searched for in the text as it was written.
func around(text, word string) string {
	const leadRunes, excerptRunes = 10, 80
	runes := []rune(text)
	low, high := 0, len(runes)
	for low < high { // the shortest start of the text that holds the word
		if middle := (low + high) / 2; strings.Contains(fold(string(runes[:middle])), word) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	if start := low - len([]rune(word)) - leadRunes; start > 0 {
		start += 1 + slices.IndexFunc(runes[start:start+leadRunes], unicode.IsSpace) // at a word, where there are any
		return "…" + excerpt(string(runes[start:]), excerptRunes)
	}
	return excerpt(text, excerptRunes)
}
