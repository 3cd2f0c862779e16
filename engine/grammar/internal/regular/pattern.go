package regular

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode"

	"shale/engine/grammar/internal/work"
)

const (
	maxPatternBytes = 16 << 10
	maxPatternSteps = 2_000_000 // a short pattern can need an automaton of any size
)

// Pattern returns the strings in which a regular expression of JavaScript finds a match.
func Pattern(m *work.Meter, pattern string) (d *DFA, err error) {
	if len(pattern) > maxPatternBytes {
		return nil, errors.New("it is too long")
	}
	err = m.Run(maxPatternSteps, func() {
		lookaheads, rest := cutLookaheads(pattern)
		d = search(m, rest)
		for _, l := range lookaheads {
			if l.negative {
				d = d.Without(m, search(m, l.pattern))
			} else {
				d = d.And(m, search(m, l.pattern))
			}
		}
	})
	return d, err
}

// search builds the automaton of a pattern without lookaheads, by the subset construction.
func search(m *work.Meter, pattern string) *DFA {
	s := searcher{meter: m, program: compile(m, pattern)}
	s.findClasses()
	s.visited = make([]int, len(s.program.Inst))
	return explore(m, threads{before: -1}, s.expand)
}

func compile(m *work.Meter, pattern string) *syntax.Prog {
	pattern = translate(pattern)
	m.Spend(4 * len(pattern))
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if problem, ok := errors.AsType[*syntax.Error](err); ok {
		err = fmt.Errorf("%.20q in it is not supported", problem.Expr)
	}
	if err != nil {
		work.Stop(err)
	}
	m.Spend(4 * size(parsed))
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		work.Stop(err)
	}
	return program
}

// size is about how many instructions an expression becomes.
func size(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += size(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(re.Min, re.Max, 1)
	}
	return n
}

// threads is a state of a search.
type threads struct {
	places  string // the instructions to go on from, four bytes each
	before  rune   // stands for the character before, or is -1 at the start
	matched bool
}

type searcher struct {
	meter   *work.Meter
	program *syntax.Prog
	looks   bool        // the program has word or line boundaries
	spans   []edge[int] // all characters, each span with its class
	classes []rune      // one character of each class. No instruction tells the others of it apart.
	visited []int       // by instruction, the last closure that reached it
	closure int
}

func (s *searcher) findClasses() {
	starts := []rune{0, '\n', '\n' + 1, '0', '9' + 1, 'A', 'Z' + 1, '_', '_' + 1, 'a', 'z' + 1}
	var tests []*syntax.Inst
	seen := map[*rune]bool{} // the copies of a repeated class share their characters
	for i := range s.program.Inst {
		inst := &s.program.Inst[i]
		if inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0 {
			s.looks = true
		}
		if len(inst.Rune) > 0 && !seen[&inst.Rune[0]] {
			seen[&inst.Rune[0]] = true
			s.meter.Spend(len(inst.Rune))
			tests = append(tests, inst)
			starts = appendStarts(starts, inst)
		}
	}
	starts = append(starts, unicode.MaxRune+1)
	slices.Sort(starts)
	starts = slices.Compact(starts)

	classOf := map[string]int{}
	for i, first := range starts[:len(starts)-1] {
		s.meter.Spend(1 + len(tests)/4)
		signature := []byte{byte(s.kind(first))}
		for k, inst := range tests {
			if inst.MatchRune(first) {
				signature = binary.AppendUvarint(signature, uint64(k))
			}
		}
		class, known := classOf[string(signature)]
		if !known {
			class = len(s.classes)
			classOf[string(signature)] = class
			s.classes = append(s.classes, first)
		}
		s.spans = appendEdge(s.spans, edge[int]{first, starts[i+1] - 1, class})
	}
}

// appendStarts adds the characters at which an instruction's answer changes.
func appendStarts(starts []rune, inst *syntax.Inst) []rune {
	if len(inst.Rune) > 1 {
		for pair := range slices.Chunk(inst.Rune, 2) {
			starts = append(starts, pair[0], pair[1]+1)
		}
		return starts
	}
	r := inst.Rune[0]
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		starts = append(starts, other, other+1)
	}
	return append(starts, r, r+1)
}

// kind returns a character that boundaries treat as they treat r.
func (s *searcher) kind(r rune) rune {
	switch {
	case s.looks && r == '\n':
		return r
	case s.looks && syntax.IsWordChar(r):
		return 'a'
	}
	return ' '
}

func (s *searcher) expand(from threads) (bool, []edge[threads]) {
	if from.matched {
		return true, []edge[threads]{{0, unicode.MaxRune, from}}
	}
	targets := make([]threads, len(s.classes))
	for class, r := range s.classes {
		targets[class] = s.step(from, r)
	}
	s.meter.Spend(len(s.spans) / 4)
	var edges []edge[threads]
	for _, span := range s.spans {
		edges = appendEdge(edges, edge[threads]{span.first, span.last, targets[span.to]})
	}
	return s.step(from, -1).matched, edges
}

// step moves all threads past r, which is -1 at the end of the text. A new thread starts at every character.
func (s *searcher) step(from threads, r rune) threads {
	s.closure++
	holds := syntax.EmptyOpContext(from.before, r)
	pending := []uint32{uint32(s.program.Start)}
	for place := range slices.Chunk([]byte(from.places), 4) {
		pending = append(pending, binary.LittleEndian.Uint32(place))
	}
	var next []uint32
	for i := 0; i < len(pending); i++ {
		if s.visited[pending[i]] == s.closure {
			continue
		}
		s.visited[pending[i]] = s.closure
		switch inst := &s.program.Inst[pending[i]]; inst.Op {
		case syntax.InstMatch:
			s.meter.Spend(len(pending) / 2)
			return threads{matched: true}
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if r >= 0 && inst.MatchRune(r) {
				next = append(next, inst.Out)
			}
		}
	}
	s.meter.Spend(2 + len(pending)/2)
	slices.Sort(next)
	var places []byte
	for _, place := range slices.Compact(next) {
		places = binary.LittleEndian.AppendUint32(places, place)
	}
	return threads{places: string(places), before: s.kind(r)}
}
