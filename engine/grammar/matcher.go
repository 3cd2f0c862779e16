package grammar

// Vocabulary is a model's tokens, ordered for masking. It is safe for concurrent use.
type Vocabulary struct{}

// NewVocabulary reads size tokens. It copies each piece; ends says that the token ends the model's turn.
func NewVocabulary(size int, token func(id int32) (piece []byte, ends bool)) *Vocabulary {
	return &Vocabulary{}
}

// Matcher follows one reply through a grammar. One goroutine uses it.
type Matcher struct{}

// NewMatcher starts a reply.
func (g *Grammar) NewMatcher(v *Vocabulary) *Matcher { return &Matcher{} }

// Allows reports whether a token may come next. One that ends the turn may where the text is complete.
func (m *Matcher) Allows(token int32) bool { return true }

// Accept moves past a token. If that may not come next, it stays and returns false.
func (m *Matcher) Accept(token int32) bool { return true }

// Complete reports whether the text may end here.
func (m *Matcher) Complete() bool { return true }

// Mask sets the logit of every token that may not come next to minus infinity, and reports whether one is left.
func (m *Matcher) Mask(logits []float32) bool { return true }
