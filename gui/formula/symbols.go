package formula

import (
	"slices"
	"strings"
	"sync"
)

// symbolNames has, for each class, the names of commands, each followed by its character.
var symbolNames = map[class]string{
	ordinary: `alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι kappa κ lambda λ mu μ
		nu ν xi ξ pi π varpi ϖ rho ρ varrho ϱ sigma σ varsigma ς tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω
		Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ Omega Ω
		infty ∞ partial ∂ nabla ∇ hbar ℏ ell ℓ Re ℜ Im ℑ aleph ℵ wp ℘ imath ı jmath ȷ prime ′ degree °
		forall ∀ exists ∃ nexists ∄ neg ¬ lnot ¬ emptyset ∅ varnothing ∅ top ⊤ bot ⊥ angle ∠ measuredangle ∡ triangle △
		square □ Box □ blacksquare ■ checkmark ✓ dagger † ddagger ‡ clubsuit ♣ diamondsuit ♢ heartsuit ♡ spadesuit ♠
		dots … ldots … dotsc … cdots ⋯ dotsb ⋯ vdots ⋮ ddots ⋱ vert | Vert ‖ | ‖ backslash \ % % $ $ & & # # _ _`,
	operator: `sum ∑ prod ∏ coprod ∐ int ∫ iint ∬ iiint ∭ oint ∮ oiint ∯ bigcup ⋃ bigcap ⋂ bigvee ⋁ bigwedge ⋀ bigoplus ⨁
		bigotimes ⨂ bigodot ⨀ bigsqcup ⨆`,
	binaryOp: `pm ± mp ∓ times × div ÷ cdot ⋅ ast ∗ star ⋆ circ ∘ bullet ∙ cap ∩ cup ∪ sqcap ⊓ sqcup ⊔ uplus ⊎ setminus ∖ wedge ∧ land ∧
		vee ∨ lor ∨ oplus ⊕ ominus ⊖ otimes ⊗ oslash ⊘ odot ⊙ diamond ⋄ ltimes ⋉ rtimes ⋊`,
	relation: `le ≤ leq ≤ leqslant ⩽ ge ≥ geq ≥ geqslant ⩾ lt < gt > ne ≠ neq ≠ nleq ≰ ngeq ≱ ll ≪ gg ≫ lesssim ≲ gtrsim ≳ equiv ≡
		sim ∼ simeq ≃ approx ≈ cong ≅ propto ∝ asymp ≍ doteq ≐ triangleq ≜ coloneqq ≔ prec ≺ succ ≻ preceq ⪯ succeq ⪰
		in ∈ notin ∉ ni ∋ subset ⊂ supset ⊃ subseteq ⊆ supseteq ⊇ subsetneq ⊊ supsetneq ⊋ nsubseteq ⊈ sqsubseteq ⊑ trianglelefteq ⊴
		mid ∣ nmid ∤ parallel ∥ perp ⟂ vdash ⊢ dashv ⊣ models ⊨ therefore ∴ because ∵
		to → rightarrow → gets ← leftarrow ← leftrightarrow ↔ Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔ mapsto ↦ longmapsto ⟼
		longrightarrow ⟶ longleftarrow ⟵ longleftrightarrow ⟷ Longrightarrow ⟹ implies ⟹ Longleftarrow ⟸ impliedby ⟸
		Longleftrightarrow ⟺ iff ⟺ uparrow ↑ downarrow ↓ nearrow ↗ searrow ↘ hookrightarrow ↪ twoheadrightarrow ↠ rightleftharpoons ⇌`,
	opening:     `{ { lbrace { lbrack [ langle ⟨ lfloor ⌊ lceil ⌈ lvert | lVert ‖`,
	closing:     `} } rbrace } rbrack ] rangle ⟩ rfloor ⌋ rceil ⌉ rvert | rVert ‖`,
	punctuation: `colon :`,
}

type namedSymbol struct {
	char  rune
	class class
}

var symbols = sync.OnceValue(func() map[string]namedSymbol {
	all := map[string]namedSymbol{}
	for class, names := range symbolNames {
		for pair := range slices.Chunk(strings.Fields(names), 2) {
			all[pair[0]] = namedSymbol{[]rune(pair[1])[0], class}
		}
	}
	return all
})

// classes is for characters that are written as themselves.
var classes = sync.OnceValue(func() map[rune]class {
	all := map[rune]class{}
	for _, s := range symbols() {
		all[s.char] = s.class
	}
	for class, chars := range map[class]string{ordinary: "|‖", binaryOp: "+−", relation: "=:", opening: "(", closing: ")!?", punctuation: ",;"} {
		for _, char := range chars {
			all[char] = class
		}
	}
	return all
})

// spaces are in ems.
var spaces = map[string]float64{
	",": thinSpace, ":": mediumSpace, ">": mediumSpace, ";": thickSpace, "!": -thinSpace, " ": 0.25, "\n": 0.25, "enspace": 0.5, "quad": 1, "qquad": 2,
}

// bigSizes are the heights of delimiters, in ems.
var bigSizes = map[string]float64{"big": 1.1, "Big": 1.6, "bigg": 2.1, "Bigg": 2.7}

var accents = map[string]accent{
	"hat": {mark: '\u0302'}, "check": {mark: '\u030c'}, "tilde": {mark: '\u0303'}, "bar": {mark: '\u0304'}, "vec": {mark: '\u20d7'},
	"dot": {mark: '\u0307'}, "ddot": {mark: '\u0308'}, "acute": {mark: '\u0301'}, "grave": {mark: '\u0300'}, "breve": {mark: '\u0306'},
	"widehat": {mark: '\u0302', wide: true}, "widetilde": {mark: '\u0303', wide: true}, "overrightarrow": {mark: '\u20d7', wide: true},
	"overline": {mark: '_'}, "underline": {mark: '_', isDown: true},
	"overbrace": {mark: '⏞', wide: true}, "underbrace": {mark: '⏟', wide: true, isDown: true},
}

var (
	functions = strings.Fields(`sin cos tan cot sec csc arcsin arccos arctan sinh cosh tanh coth exp log ln lg arg deg dim hom ker`)

	functionsWithLimits = strings.Fields(`lim liminf limsup max min argmax argmin sup inf det gcd Pr`)
)
