package chats

import (
	"cmp"
	"context"
	"slices"
	"sort"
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
	// Word is the first word of the search that found it, for Seek and Locate. Both are empty if no message holds that.
	Word, Excerpt string
}

// Entry is how a list shows the chat.
func (c Chat) Entry() Entry { return Entry{ID: c.ID, Name: c.Name(), Updated: c.Updated} }

// Sort puts the newest first.
func Sort(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.ID, a.ID)) })
}

// Find lists the chats that hold every word of query in their name, draft, messages in any version or attachments'
// names, newest first. Case and the Unicode form of a letter do not matter, and an empty query finds all. Each file that cannot be read is an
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
	strike(fold(c.Draft.Prompt))
	for _, turn := range everyTurn(c.Turns) {
		for _, text := range append(turn.texts(), turn.Reply.Answer) {
			folded := fold(text)
			strike(folded)
			if entry.Word == "" && strings.Contains(folded, words[0]) {
				entry.Word, entry.Excerpt = words[0], around(text, words[0])
			}
		}
	}
	return entry, len(missing) == 0
}

// Holds reports whether a turn has an Entry's word.
func (t Turn) Holds(word string) bool {
	return slices.ContainsFunc(append(t.texts(), t.Reply.Answer), func(text string) bool { return strings.Contains(fold(text), word) })
}

// Seek returns the first turn that holds an Entry's word. If only another version has one, it shows that version.
func (c *Chat) Seek(word string) (turn int, found bool) {
	holds := func(t Turn) bool { return t.Holds(word) }
	leadsToIt := func(path []Turn) bool { return slices.ContainsFunc(everyTurn(path), holds) }
	turn = slices.IndexFunc(c.Turns, holds)
	for at := 0; turn < 0 && at < len(c.Turns); at++ {
		here := c.Turns[at]
		version := slices.IndexFunc(slices.Concat(here.Earlier, [][]Turn{nil}, here.Later), leadsToIt)
		if version >= 0 {
			c.Show(at, version)
			turn = slices.IndexFunc(c.Turns, holds)
		}
	}
	return turn, turn >= 0
}

// Locate returns the bytes of a text that first hold an Entry's word. Folding changes lengths, so they are searched for
// in the text as it was written.
func Locate(text, word string) (start, end int, found bool) {
	holds := func(part string) bool { return strings.Contains(fold(part), word) }
	if !holds(text) {
		return 0, 0, false
	}
	end = sort.Search(len(text), func(end int) bool { return holds(text[:end]) })
	start = sort.Search(end, func(start int) bool { return !holds(text[start+1 : end]) })
	return start, end, true
}

// around quotes text from shortly before the place that holds a folded word.
func around(text, word string) string {
	const leadRunes, excerptRunes = 10, 80
	start, _, _ := Locate(text, word)
	before := []rune(text[:start])
	if len(before) <= leadRunes {
		return excerpt(text, excerptRunes)
	}
	lead := before[len(before)-leadRunes:]
	lead = lead[1+slices.IndexFunc(lead, unicode.IsSpace):] // from a word on, where there are any
	return "…" + excerpt(string(lead)+text[start:], excerptRunes)
}
