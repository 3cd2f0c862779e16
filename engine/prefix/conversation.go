// Package prefix is the prompt cache: which part of a prompt need not be read again, where snapshots are worth taking,
// and which conversations stay in RAM and on disk. States are plain bytes to it, and it loads no library.
// docs/requests.md has the reasons.
//
// A negative token stands for a row of a picture. A run of them is reused whole or not at all.
package prefix

import (
	"math"
	"slices"
)

// Place says what a snapshot stands after.
type Place uint8

// The places of snapshots. The latest of System and of Question outlive the others.
const (
	Turn     Place = iota // any turn, or a point within one
	Question              // a user's message: templates rewrite the turns after it once the next one comes
	System                // the system message and the tools, which other conversations share
)

// Snapshot lets a model that cannot rewind return to a point of a conversation.
type Snapshot struct {
	At    int // the number of tokens before it
	Place Place
	Data  []byte // never changed, and so shared between conversations
}

// Conversation is a text that the model has read.
type Conversation struct {
	Stamp  Stamp // of the request that it was last read for
	Tokens []int32
	// Settled is how many tokens its next turn will repeat. The rest is the last reply, which may come back changed.
	Settled int
	// Floor is the least length that the model can go back to without a snapshot.
	Floor     int
	Snapshots []Snapshot // in order
}

// Match is what a conversation offers a prompt.
type Match struct {
	Shared    int  // how many of their first tokens are equal
	Keep      int  // how many of those need not be read again
	Differs   bool // both go on after Shared
	Continues bool // the prompt is the conversation's next turn, or its last one again
}

// Match compares the conversation with a prompt. It never keeps the prompt's last token, whose logits start the reply.
func (c *Conversation) Match(prompt []int32) Match {
	shared := shared(c.Tokens, prompt)
	m := Match{Shared: shared, Differs: shared < min(len(c.Tokens), len(prompt)), Continues: shared >= c.Settled}
	keep := min(shared, len(prompt)-1)
	for inPicture(prompt, keep) || inPicture(c.Tokens, keep) {
		keep--
	}
	if keep >= c.Floor {
		m.Keep = keep
	} else if i := c.snapshotsUpTo(keep); i > 0 {
		m.Keep = c.Snapshots[i-1].At
	}
	return m
}

func shared(a, b []int32) int {
	n := min(len(a), len(b))
	for i := range n {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

func inPicture(tokens []int32, cut int) bool {
	return cut > 0 && cut < len(tokens) && tokens[cut-1] < 0 && tokens[cut] < 0
}

// snapshotsUpTo counts the snapshots that stand after at most length tokens.
func (c *Conversation) snapshotsUpTo(length int) int {
	n, _ := slices.BinarySearchFunc(c.Snapshots, length+1, func(s Snapshot, at int) int { return s.At - at })
	return n
}

// SnapshotAt returns the data of the snapshot after length tokens, or nil.
func (c *Conversation) SnapshotAt(length int) []byte {
	if i := c.snapshotsUpTo(length); i > 0 && c.Snapshots[i-1].At == length {
		return c.Snapshots[i-1].Data
	}
	return nil
}

// Cut forgets all but the first tokens.
func (c *Conversation) Cut(keep int) {
	c.Tokens, c.Settled = c.Tokens[:keep], min(c.Settled, keep)
	c.Snapshots = slices.Delete(c.Snapshots, c.snapshotsUpTo(keep), len(c.Snapshots))
}

// Clone returns a conversation that shares only the snapshots' data.
func (c Conversation) Clone() Conversation {
	c.Tokens, c.Snapshots = slices.Clone(c.Tokens), slices.Clone(c.Snapshots)
	return c
}

// AddSnapshot adds one at the conversation's end. Past most, it gives up those whose loss costs least, which leaves
// them dense near the end and sparse before it.
func (c *Conversation) AddSnapshot(place Place, data []byte, most int) {
	c.Snapshots = append(c.Snapshots, Snapshot{At: len(c.Tokens), Place: place, Data: data})
	for len(c.Snapshots) > max(most, 1) {
		worst, least := 0, math.Inf(1)
		for i := range len(c.Snapshots) - 1 {
			if worth := c.worth(i); worth < least {
				worst, least = i, worth
			}
		}
		c.Snapshots = slices.Delete(c.Snapshots, worst, worst+1)
	}
}

// worth is the gap that the loss of a snapshot would leave, relative to its distance from the end.
func (c *Conversation) worth(i int) float64 {
	s := c.Snapshots[i]
	if s.Place != Turn && !slices.ContainsFunc(c.Snapshots[i+1:], func(later Snapshot) bool { return later.Place == s.Place }) {
		return float64(s.Place) * math.MaxInt32
	}
	gap := c.Snapshots[i+1].At
	if i > 0 {
		gap -= c.Snapshots[i-1].At
	}
	return float64(gap) / float64(len(c.Tokens)-s.At)
}
