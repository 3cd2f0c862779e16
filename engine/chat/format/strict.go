package format

import "shale/engine/grammar"

// strictCheck keeps a strict tool's guarantee where the model chooses whether to call. The grammar steers a call that
// opens in the usual way, but one is also read in the thinking, after an open fence or with slips. So the parser follows
// each call through the grammar of calls itself, and checks the arguments of one that leaves it.
type strictCheck struct {
	matcher   *grammar.Matcher
	following bool
	matched   int // how many of the answer's bytes come before the first that the matcher has not taken
}

// begin starts at a call that opens the parser's held text.
func (c *strictCheck) begin(p *answerParser) {
	if p.ownCalls == nil {
		return
	}
	if c.matcher == nil {
		c.matcher = p.ownCalls.NewMatcher(nil)
	}
	c.matcher.Restart()
	c.following = true
	c.matched = p.written - len(p.held)
	c.follow(p.held)
}

func (c *strictCheck) follow(text string) {
	if c.following {
		n := c.matcher.Write(text)
		c.matched += n
		c.following = n == len(text)
	}
}

// mustCheck reports whether a tool's calls are not all held to its schema by the grammar.
func (p *answerParser) mustCheck(t *tool) bool { return t != nil && t.Strict && !p.bound && !p.hasty }

// mayReport reports whether a call may be reported as whole. rest is what the parser holds past its end.
func (p *answerParser) mayReport(t *tool, arguments, rest string) bool {
	return !p.mustCheck(t) || p.check.matched >= p.written-len(rest) || t.arguments.Fit(arguments)
}
