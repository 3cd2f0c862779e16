package formula

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// samples are formulas of the kinds that models write.
var samples = []string{
	`x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}`,
	`\int_0^\infty e^{-x^2}\,dx = \frac{\sqrt{\pi}}{2}`,
	`\sum_{n=1}^{\infty} \frac{1}{n^2} = \lim_{N \to \infty} \left( \prod_{p \le N} \frac{1}{1-p^{-2}} \right)`,
	`\begin{pmatrix} a & b \\ c & d \end{pmatrix}^{-1} = \frac{1}{ad-bc} \begin{bmatrix} d & -b \\ -c & a \end{bmatrix}`,
	`f'(x) = \begin{cases} 2x & \text{if } x \geq 0 \\[4pt] -1 & \text{otherwise} \end{cases}`,
	`\begin{aligned} (a+b)^2 &= (a+b)(a+b) \\ &= a^2 + 2ab + b^2 \\ \end{aligned}`,
	`\nabla \times \vec{B} = \mu_0 \mathbf{J} + \mu_0\varepsilon_0 \frac{\partial \mathbf{E}}{\partial t}`,
	`\operatorname{softmax}\!\left(\frac{QK^\top}{\sqrt{d_k}}\right)V, \quad \hat{y} \in \mathbb{R}^{n \times m}, \ \mathcal{L}(\theta)`,
	`\boxed{\binom{n}{k} = \dfrac{n!}{k!\,(n-k)!}} \qquad a \not\equiv b \pmod{7}, \sqrt[3]{\overline{AB}}`,
	`\underbrace{1 + 2 + \cdots + n}_{n \text{ terms}} \xrightarrow{\text{heat}} 90^\circ \overset{?}{=} \widehat{ABC} \Big|_{x=0}`,
	`\left[\begin{array}{cc|c} 1 & 2 & 3 \\ \hline 4 & 5 & 6 \end{array}\right] \left\{ x \middle| \|x\|_2 < 1 \right\} \tag{1}`,
	`\text{速度} = \frac{\text{距离}}{t} \sum_{\substack{i<j \\ j<n}} \log_2 \bar{x}_i^2`,
}

func measure(text string) float64 { return float64(len([]rune(text))) }

func mustSet(t *testing.T, source string) Formula {
	t.Helper()
	f, err := Typeset(source, true, measure)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return f
}

func TestSamplesAreSetWithinTheirBoxes(t *testing.T) {
	const em, margin = 40, 20
	for _, source := range samples {
		f := mustSet(t, source)
		claimed := image.Rect(0, 0, int(f.Width*em), int((f.Ascent+f.Descent)*em)).Add(image.Pt(margin, margin))
		picture := f.Draw(claimed.Max.Add(claimed.Min), image.Pt(margin, margin+int(f.Ascent*em)), em, color.Black).(*image.RGBA)
		var ink image.Rectangle
		for i := 0; i < len(picture.Pix); i += 4 {
			if x, y := i%picture.Stride/4, i/picture.Stride; picture.Pix[i+3] > 0 {
				ink = ink.Union(image.Rect(x, y, x+1, y+1))
			}
		}
		if !ink.In(claimed.Inset(-3)) || ink.Dx() < claimed.Dx()*2/3 {
			t.Errorf("%s: got ink in %v, want it to fill %v", source, ink, claimed)
		}
	}
}

// shapeOf finds the first glyph of a character.
func shapeOf(t *testing.T, f Formula, r rune) shape {
	t.Helper()
	id, _ := mathFont().face.NominalGlyph(r)
	i := slices.IndexFunc(f.shapes, func(s shape) bool { return s.kind == glyphShape && s.glyph == id })
	if i < 0 {
		t.Fatalf("there is no %c", r)
	}
	return f.shapes[i]
}

func TestWhereTheSecondDigitGoes(t *testing.T) {
	sign := func(distance float64) int { return int(math.Round(max(-1, min(1, distance*20)))) }
	for source, want := range map[string]image.Point{
		`1 2`: {1, 0}, `1^2`: {1, 1}, `1_2`: {1, -1}, `\frac12`: {0, -1}, `\frac{2}{1}`: {0, 1}, `\sqrt[2]{1}`: {-1, 1},
		`\sum_1^2`: {0, 1}, `\begin{matrix}1&0\\0&2\end{matrix}`: {1, -1}, `1&=3\\332&=3`: {0, -1},
	} {
		f := mustSet(t, source)
		one, two := shapeOf(t, f, '1'), shapeOf(t, f, '2')
		if got := image.Pt(sign(two.x-one.x), sign(two.y-one.y)); got != want {
			t.Errorf("%s: got %v from the first, want %v", source, got, want)
		}
	}
}

func TestSpacesAreThoseOfTeX(t *testing.T) {
	for source, eighteenths := range map[string]float64{`1+2`: 8, `1=2`: 10, `1=-2`: 10, `(-1)`: 0, `1,2`: 3} {
		var bare float64
		for _, r := range source {
			bare += mustSet(t, string(r)).Width
		}
		if got := (mustSet(t, source).Width - bare) * 18; math.Abs(got-eighteenths) > 0.01 {
			t.Errorf("%s: got %.2f eighteenths of an em, want %v", source, got, eighteenths)
		}
	}
}

func TestTheFontHasEverySymbolAndLetter(t *testing.T) {
	for name := range symbols() {
		if f := mustSet(t, `\`+name); len(f.Labels) > 0 {
			t.Errorf("the font lacks %s", name)
		}
	}
	for name := range alphabets {
		if f := mustSet(t, `\`+name+`{ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz09}`); len(f.Labels) > 0 {
			t.Errorf("the font lacks %+v of %s", f.Labels, name)
		}
	}
	shapeOf(t, mustSet(t, `\mathbb{R}`), 'ℝ')
	shapeOf(t, mustSet(t, `\omega`), '𝜔')
}

func TestWhatCannotBeSetWholeIsAnError(t *testing.T) {
	for _, source := range []string{
		``, `\,`, `\unknown{x}`, `\frac{1}`, `{x`, `x}`, `x^`, `\left( x`, `\left x \right)`, `\begin{tikzpicture}\end{tikzpicture}`,
		`\begin{matrix}1\end{cases}`, `\text{a \textbf{b}}`, `x\`, strings.Repeat("{", 999) + "x" + strings.Repeat("}", 999), strings.Repeat("x", 3000),
	} {
		if _, err := Typeset(source, true, measure); err == nil {
			t.Errorf("%.40s: got no error", source)
		}
	}
}

func TestAnyPartOfAFormulaIsSetOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		a, b := samples[random.IntN(len(samples))], samples[random.IntN(len(samples))]
		source := a[:random.IntN(len(a))] + b[random.IntN(len(b)):]
		f, err := Typeset(source, i%2 == 0, measure)
		if err == nil && !(f.Width > 0 && f.Ascent+f.Descent >= 0) {
			t.Fatalf("%s: got %v by %v and %v", source, f.Width, f.Ascent, f.Descent)
		}
		if err == nil && i%20 == 0 {
			f.Draw(image.Pt(40, 20), image.Pt(0, 10), 10, color.Black)
		}
	}
}
