package chats

import "slices"

// A chat is a tree. Its Turns are the path that is shown, and each holds the other ways on from its place. The methods
// here replace slices and never alter them, so a copy of a Chat stays as it was.

// Versions returns all the ways on from a turn's place, oldest first, and which one is shown.
func (c Chat) Versions(at int) (all [][]Turn, shown int) {
	current := slices.Clone(c.Turns[at:])
	earlier, later := current[0].Earlier, current[0].Later
	current[0].Earlier, current[0].Later = nil, nil
	return slices.Concat(earlier, [][]Turn{current}, later), len(earlier)
}

func (c *Chat) setVersions(at int, all [][]Turn, shown int) {
	c.Turns = slices.Concat(c.Turns[:at], all[shown])
	c.Turns[at].Earlier, c.Turns[at].Later = all[:shown], all[shown+1:]
	if at < c.LeftOut {
		c.LeftOut = 0
	}
}

// Show goes on from a turn's place with another of its Versions.
func (c *Chat) Show(at, version int) {
	all, _ := c.Versions(at)
	c.setVersions(at, all, version)
}

// Ask puts a message after so many turns. What followed there stays as an earlier version, unless it is a lone
// message that got no reply.
func (c *Chat) Ask(at int, m Message) {
	var all [][]Turn
	if at < len(c.Turns) {
		var shown int
		all, shown = c.Versions(at)
		if old := all[shown]; len(old) == 1 && old[0].Reply.Answer == "" && old[0].Reply.Thinking == "" {
			all = slices.Delete(all, shown, shown+1)
		}
	}
	c.setVersions(at, append(all, []Turn{{Message: m}}), len(all))
}

// Withdraw takes back the last turn if its message has another version, and shows that one in its place. It reports
// whether it did.
func (c *Chat) Withdraw(preferred int) bool {
	at := len(c.Turns) - 1
	all, shown := c.Versions(at)
	all = slices.Delete(all, shown, shown+1)
	if preferred < 0 || preferred >= len(all) || !all[preferred][0].Same(c.Turns[at].Message) {
		return false
	}
	c.setVersions(at, all, preferred)
	return true
}

// Steps is a place among versions, for a pair of arrows.
type Steps struct {
	Number, Count  int // the first is 1
	Previous, Next int // as Show takes them; -1 where there is none
}

// Steps returns a turn's place among the different messages that stood there, and among the replies to its own.
func (c Chat) Steps(at int) (messages, replies Steps) {
	turn := c.Turns[at]
	var heads []Message
	for _, version := range slices.Concat(turn.Earlier, [][]Turn{{turn}}, turn.Later) {
		heads = append(heads, version[0].Message)
	}
	shown := len(turn.Earlier)
	var latest, own []int // of each message its latest version; the versions of this message
	for i, m := range heads {
		if k := slices.IndexFunc(latest, func(other int) bool { return heads[other].Same(m) }); k >= 0 {
			latest[k] = i
		} else {
			latest = append(latest, i)
		}
		if m.Same(turn.Message) {
			own = append(own, i)
		}
	}
	return stepsAmong(latest, own[len(own)-1]), stepsAmong(own, shown)
}

func stepsAmong(versions []int, shown int) Steps {
	i := slices.Index(versions, shown)
	s := Steps{Number: i + 1, Count: len(versions), Previous: -1, Next: -1}
	if i > 0 {
		s.Previous = versions[i-1]
	}
	if i < len(versions)-1 {
		s.Next = versions[i+1]
	}
	return s
}

// everyTurn lists a path's turns, and then those of all its other versions.
func everyTurn(path []Turn) []Turn {
	all := slices.Clone(path)
	for _, turn := range path {
		for _, version := range slices.Concat(turn.Earlier, turn.Later) {
			all = append(all, everyTurn(version)...)
		}
	}
	return all
}

// hasEmptyVersion finds what only an editor can have made of a file.
func hasEmptyVersion(path []Turn) bool {
	return slices.ContainsFunc(everyTurn(path), func(turn Turn) bool {
		return slices.ContainsFunc(slices.Concat(turn.Earlier, turn.Later), func(version []Turn) bool { return len(version) == 0 })
	})
}
