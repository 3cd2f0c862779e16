package formula

import "slices"

// node is a part of a formula before it is set.
type node interface{ set(setter) box }

// class decides the space around an atom, as in TeX.
type class int

const (
	ordinary class = iota
	operator
	binaryOp
	relation
	opening
	closing
	punctuation
	blank // a space, which does not count as a neighbour
)

// limits says when the scripts of an atom go above and below it.
type limits int

const (
	never limits = iota
	inDisplay
	always
)

// atom is a node with its scripts, which may be nil.
type atom struct {
	class    class
	body     node
	sub, sup node
	limits   limits
}

// list is atoms side by side.
type list []atom

func (l list) set(s setter) (b box) {
	before := blank
	for i, class := range l.classes() {
		if class != blank {
			b.width += space(before, class, s)
			before = class
		}
		b.add(l[i].set(s))
	}
	return b
}

// classes makes a sign of each binary operator that lacks an operand.
func (l list) classes() []class {
	classes := make([]class, len(l))
	last := -1
	for i, a := range l {
		classes[i] = a.class
		switch {
		case a.class == blank:
			continue
		case a.class == binaryOp && (last < 0 || classes[last] != ordinary && classes[last] != closing):
			classes[i] = ordinary
		case last >= 0 && classes[last] == binaryOp && slices.Contains([]class{relation, closing, punctuation}, a.class):
			classes[last] = ordinary
		}
		last = i
	}
	return classes
}

// TeX's three spaces, in ems.
const (
	thinSpace   = 3.0 / 18
	mediumSpace = 4.0 / 18
	thickSpace  = 5.0 / 18
)

func space(before, after class, s setter) float64 {
	switch {
	case before == blank, before == opening, after == closing, after == punctuation:
		return 0
	case before == operator && (after == ordinary || after == operator), after == operator && (before == ordinary || before == closing):
		return thinSpace * s.size()
	case s.style >= scriptStyle, before == relation && after == relation:
		return 0
	case before == relation, after == relation:
		return thickSpace
	case before == binaryOp, after == binaryOp:
		return mediumSpace
	case before == punctuation:
		return thinSpace
	}
	return 0
}

func (a atom) set(s setter) box {
	body := a.body.set(s)
	if a.sub == nil && a.sup == nil {
		return body
	}
	var sub, sup box
	if a.sub != nil {
		sub = a.sub.set(s.script())
	}
	if a.sup != nil {
		sup = a.sup.set(s.script())
	}
	if a.limits == always || a.limits == inDisplay && s.style == displayStyle {
		return stack(body, sub, sup, s)
	}
	return a.beside(body, sub, sup, s)
}

// stack puts scripts above and below a box.
func stack(body, below, above box, s setter) box {
	gap := 0.15 * s.size()
	b := box{width: max(body.width, below.width, above.width)}
	b.centre(body, 0)
	if len(above.shapes) > 0 {
		b.centre(above, body.ascent+gap+above.descent)
	}
	if len(below.shapes) > 0 {
		b.centre(below, -body.descent-gap-below.ascent)
	}
	return b
}

// beside puts scripts after a box. Those of a letter have fixed heights, and others follow the box's corners.
func (a atom) beside(body, sub, sup box, s setter) (b box) {
	size := s.size()
	up, down := max(0.4*size, sup.descent+0.12*size), max(0.2*size, sub.ascent-0.38*size)
	if _, isLetter := a.body.(symbol); !isLetter {
		up = max(up, body.ascent-0.3*size)
		down = max(down, body.descent+0.02*size)
	}
	if a.sub != nil && a.sup != nil {
		down += max(0, 0.18*size-(up-sup.descent)-(down-sub.ascent))
	}
	b.add(body)
	if a.sup != nil {
		b.put(sup, body.width+0.03*size, up)
	}
	if a.sub != nil {
		b.put(sub, body.width-body.slant, -down)
	}
	b.width += 0.04 * size
	b.slant = 0
	return b
}
