package formula

import "strings"

// symbol is one character.
type symbol rune

func (r symbol) set(s setter) box { return words(r).set(s) }

// words are characters with no space put between them.
type words string

func (w words) set(s setter) (b box) {
	size := s.size()
	if strings.ContainsFunc(string(w), func(r rune) bool { return !s.font.has(r) }) {
		label := shape{kind: labelShape, text: string(w), scaleY: size}
		return box{width: s.measure(string(w)) * size, ascent: 0.8 * size, descent: 0.2 * size, shapes: []shape{label}}
	}
	for _, r := range w {
		id, _ := s.font.face.NominalGlyph(r)
		letter, _, _ := s.font.glyph(id, size)
		b.width -= b.slant
		b.add(letter)
	}
	return b
}

// gap is a space of so many ems.
type gap float64

func (g gap) set(s setter) box { return box{width: float64(g) * s.size()} }

// styled is a node in a style of its own.
type styled struct {
	style style
	body  node
}

func (n styled) set(s setter) box { return n.body.set(s.in(n.style)) }

// large is an operator such as a sum, which grows in a display.
type large rune

func (r large) set(s setter) box {
	forms := s.font.sizes(rune(r), true)
	id := forms[0]
	if s.style == displayStyle {
		id = forms[len(forms)-1]
	}
	b, _, _ := s.font.glyph(id, s.size())
	if isIntegral(rune(r)) {
		b.slant = 0.2 * b.height()
	}
	return s.onAxis(b)
}

func isIntegral(r rune) bool { return r >= '∫' && r <= '∳' }

// fraction is also a binomial coefficient, which has no bar.
type fraction struct {
	above, below node
	bar          bool
}

func (f fraction) set(s setter) box {
	inner, size := s.in(min(s.style+1, scriptScriptStyle)), s.size()
	above, below := f.above.set(inner), f.below.set(inner)
	up, down, gap := 0.42*size, 0.38*size, 0.1*size
	if s.style == displayStyle {
		up, down, gap = 0.66, 0.68, 0.16
	}
	const margin = 0.1
	axis, half := axisHeight*size, ruleThickness*size/2
	b := box{width: max(above.width, below.width) + 3*margin*size}
	b.centre(above, max(up, axis+half+gap+above.descent))
	b.centre(below, -max(down, half+gap+below.ascent-axis))
	if f.bar {
		b.centre(rule(b.width-2*margin*size, 2*half), axis-half)
	}
	return b
}

// root has no index if it is a square root.
type root struct{ index, body node }

func (r root) set(s setter) (b box) {
	body, thickness := r.body.set(s), ruleThickness*s.size()
	body.ascent = max(body.ascent, xHeight*s.size())
	needed := body.height() + 0.12*s.size() + thickness
	sign := s.font.tall('√', needed, s.size())
	top := needed - body.descent + (sign.height()-needed)/2
	var x float64
	if r.index != nil {
		index := r.index.set(s.in(scriptScriptStyle))
		b.put(index, 0, top-0.36*sign.height()+index.descent)
		x = max(0, index.width-0.5*sign.width)
	}
	b.put(sign, x, top-sign.ascent)
	x += sign.width
	b.put(rule(body.width+2*thickness, thickness), x-thickness, top-thickness)
	b.put(body, x, 0)
	return b
}

// delimiter is a bracket of a height in ems. That of \left. is 0, and shows nothing.
type delimiter struct {
	char   rune
	height float64
}

func (d delimiter) set(s setter) box {
	if d.char == 0 {
		return gap(0.1).set(s)
	}
	return s.onAxis(s.font.tall(d.char, d.height*s.size(), s.size()))
}

// fenced is parts between delimiters that are as tall as the tallest part. It has one delimiter more than parts.
type fenced struct {
	delimiters []rune
	parts      []node
}

func fence(left rune, body node, right rune) fenced { return fenced{[]rune{left, right}, []node{body}} }

func (f fenced) set(s setter) (b box) {
	const covered = 0.9 // as in TeX, a delimiter may fall a little short
	var parts []box
	var reach float64 // from the axis
	for _, part := range f.parts {
		set := part.set(s)
		parts = append(parts, set)
		reach = max(reach, set.ascent/s.size()-axisHeight, set.descent/s.size()+axisHeight)
	}
	for i, char := range f.delimiters {
		b.add(delimiter{char, 2 * reach * covered}.set(s))
		if i < len(parts) {
			b.add(parts[i])
		}
	}
	return b
}

// accent is a mark above or below a node. The mark '_' is a line.
type accent struct {
	mark         rune
	wide, isDown bool
	body         node
}

func (a accent) set(s setter) box {
	body, size := a.body.set(s), s.size()
	var mark box
	var lean float64
	switch {
	case a.mark == '_':
		mark = rule(body.width, ruleThickness*size)
	case a.wide:
		mark = s.font.wide(a.mark, body.width, size)
	default:
		mark, lean = s.font.wide(a.mark, 0, size), 0.06*size
	}
	b := box{width: body.width}
	b.put(body, 0, 0)
	y := body.ascent + 0.1*size + mark.descent
	if a.isDown {
		y = -body.descent - 0.1*size - mark.ascent
	}
	b.put(mark, (body.width-mark.width)/2+lean, y)
	b.width = body.width
	return b
}

// arrow is as long as the words above and below it.
type arrow struct {
	char         rune
	above, below node
}

func (a arrow) set(s setter) box {
	above, below := a.above.set(s.script()), a.below.set(s.script())
	return stack(s.font.wide(a.char, max(above.width, below.width)+0.7*s.size(), s.size()), below, above, s)
}

// boxed is a node in a frame.
type boxed struct{ body node }

func (n boxed) set(s setter) (b box) {
	const margin = 0.3
	body := n.body.set(s)
	width, height, bottom := body.width+2*margin, body.height()+2*margin, -body.descent-margin
	b.put(body, margin, 0)
	b.put(rule(width, ruleThickness), 0, bottom)
	b.put(rule(width, ruleThickness), 0, bottom+height-ruleThickness)
	b.put(rule(ruleThickness, height), 0, bottom)
	b.put(rule(ruleThickness, height), width-ruleThickness, bottom)
	return b
}

// struck is a node with a slash through it.
type struck struct{ body node }

func (n struck) set(s setter) (b box) {
	body := n.body.set(s)
	slash := s.font.wide('/', 0.8*body.width, s.size())
	b.put(body, 0, 0)
	b.put(s.onAxis(slash), (body.width-slash.width)/2, 0)
	return b
}

// phantom takes the room of a node.
type phantom struct{ body node }

func (n phantom) set(s setter) box {
	b := n.body.set(s)
	b.shapes = nil
	return b
}
