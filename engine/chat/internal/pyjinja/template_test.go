package pyjinja

import (
	"testing"

	"shale/engine/jsontree"
)

const testNames = `{"s": "Zoë 🦀", "n": 1.0, "tag": "é<s>", "d": {"items": ["a"], "get": 1, "keys": null, "b": {"values": 2.0}}, "l": [{"k": "b", "n": 2}, {"k": "A", "n": 3}, {"k": "a", "n": 1}]}`

func render(source, names string) (string, error) {
	template, err := Compile(source)
	if err != nil {
		return "", err
	}
	tree, err := jsontree.Parse(names)
	if err != nil {
		return "", err
	}
	return template.Render(tree, "\U000F0000")
}

// Each wanted text is what Jinja 3.1.6 renders, set up as in transformers.
func TestTemplatesRenderAsInPython(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{`{% set s = {"k": "a" "b" "c"} %}{{ s.k }}{{ ('x' "'y") | upper }}{{ 'a' 'b' ~ 'c' "d" }}`,
			`abcX'Yabcd`},
		{`{{ '\u00e9\x41\101\r\U0001F980\d\\n\"' }}`,
			"éAA\r🦀\\d\\n\""},
		{`{{ {'a': {'b': 1}} | tojson }}{% if {'a': {'b': 1}} %}{{ '%}{{' }}{% endif %}`,
			`{"a": {"b": 1}}%}{{`},
		{`{{ s | tojson(ensure_ascii=True) }} {{ s | tojson(true) }} {{ s | tojson }}`,
			`"Zo\u00eb \ud83e\udd80" "Zo\u00eb \ud83e\udd80" "Zoë 🦀"`},
		{`{{ d | tojson(sort_keys=true, separators=(',', ':')) }}`,
			`{"b":{"values":2.0},"get":1,"items":["a"],"keys":null}`},
		{`{{ d.b | tojson(indent=0) }}{{ d.b | tojson(indent='\t') }}{{ [1] | tojson(indent=none) }}`,
			"{\n\"values\": 2.0\n}{\n\t\"values\": 2.0\n}[1]"},
		{`{% for k, v in d.items() %}{{ k }}={{ v }};{% endfor %}`,
			`items=['a'];get=1;keys=None;b={'values': 2.0};`},
		{`{{ d.keys() | join(',') }} {{ d.get('x', d.get('b').get('values')) }} {{ d['b'].values() | list }} {{ d.get('x') }}`,
			`items,get,keys,b 2.0 [2.0] None`},
		{`{{ none }} {{ 'a' ~ none ~ true ~ missing }}{{ missing }} {{ ["it's", 'a\nb\x01\u200b', 2e-7, 1e16] }}`,
			`None aNoneTrue ["it's", 'a\nb\x01\u200b', 2e-07, 1e+16]`},
		{`{{ n is string }} {{ n is not number }} {{ s | trim is string }} {{ n }} {{ s is sequence }} {{ 4 is divisibleby 2 }} {{ 1 is in [1] }}`,
			`False False True 1.0 True True True`},
		{`{{ dict(d.b, z=1, a=2, **{'m': 3}) }} {{ dict([['a', 1]]) }} {{ namespace(a=1).a }} {{ {10: 'a', 9: 'b'} | dictsort | map('first') | list }} {{ {1: 2}[1] }} {{ {1: 2} | tojson }}`,
			`{'values': 2.0, 'z': 1, 'a': 2, 'm': 3} {'a': 1} 1 [9, 10] 2 {"1": 2}`},
		{`{% for k, v in d.items() if v is not none and k != 'b' %}{{ k }}{{ loop.last }}{% endfor %}`,
			`itemsFalsegetTrue`},
		{`{% for a, b, c in [[1, 2, 3]] %}{{ c }}{{ b }}{{ a }}{% else %}no{% endfor %}`,
			`321`},
		{`{% set x = 0 %}{% for i in [1, 2, 3] %}{% if i == 1 %}{% set x = 9 %}{% set y = 8 %}{% endif %}{{ x }}{{ y }},{% endfor %}{{ x }}`,
			`98,0,0,0`},
		{`{% for i in [1, 2, 3] %}{% set i = i * 2 %}{% if i == 2 %}{% continue %}{% endif %}{{ i }}{% break %}{% endfor %}`,
			`4`},
		{`{{ l | map('tojson') | join }} {{ ['a', 'ß'] | map('upper') | list }} {{ l | map(attribute='x', default=0) | list }} {{ ['a'] | map('replace', 'a', 'b') | first }}`,
			`{"k": "b", "n": 2}{"k": "A", "n": 3}{"k": "a", "n": 1} ['A', 'SS'] [0, 0, 0] b`},
		{`{{ -7 % 3 }} {{ 7 % -3 }} {{ 7.5 % 2 }} {{ -7 // 2 }} {{ 7.5 // 2 }} {{ 4 / 2 }} {{ 2 ** 3 }} {{ 2 ** -1 }} {{ n + 1 }} {{ 0.1 + 0.2 }} {{ 1000000.0 * 2 }}`,
			`2 -2 1.5 -4 3.0 2.0 8 0.5 2.0 0.30000000000000004 2000000.0`},
		{`{{ 1 + 2 * 3 }} {{ 7 % 4 * 2 }} {{ -2 ** 2 }} {{ -3 | abs }} {{ 1 < 3 < 2 }} {{ 1 <= 2 <= 2 }} {{ not 1 == 2 }} {{ 1 not in [1.0] }} {{ true + 1 }} {{ [1] * 2 }} {{ 2 * 'a' }}`,
			`7 6 4 3 False True True False 2 [1, 1] aa`},
		{`{{ 2.5 | round }} {{ 2.675 | round(2) }} {{ '3.9' | int }} {{ 'ff' | int(base=16) }} {{ 'x' | int(5) }} {{ '1' | float }} {{ -2.7 | int }} {{ l | sum(attribute='n') }}`,
			`2.0 2.67 3 255 5 1.0 -2 6`},
		{`{{ 'a,b,c'.rsplit(',', 1) }} {{ 'a,b,c'.split(',', 1) }} {{ ' a b  c '.split(none, 1) }} {{ ' a b  c '.rsplit(maxsplit=1) }} {{ '-'.join(['a', 'b']) }} {{ 'a\n\nb\n'.splitlines() }}`,
			`['a,b', 'c'] ['a', 'b,c'] ['a', 'b  c '] [' a b', 'c'] a-b ['a', '', 'b']`},
		{`{{ '%s=%03d%%' % ('a', 7) }} {{ '%c %.1f' | format(233, 2) }} {{ '{} {x} {{}}'.format(none, x=1) }} {{ '{1}{0}'.format('a', 'b') }}`,
			`a=007% é 2.0 None 1 {} ba`},
		{`{{ s.find('🦀') }} {{ s.startswith(('x', 'Z')) }} {{ 'aB-c d' | title }} {{ "it's".title() }} {{ 'aB'.capitalize() }} {{ 'xax'.strip('x') }} {{ none | trim }} {{ '<"' | e }}`,
			`4 True Ab-C D It'S Ab a None &lt;&#34;`},
		{`{{ 'a\n\nb' | indent(2, first=true) }}|{{ 'a\n\nb\n' | indent(blank=true) }}`,
			"  a\n\n  b|a\n    \n    b\n    "},
		{`{{ l | sort(attribute='k') | map(attribute='n') | list }} {{ {'B': 1, 'a': 2} | dictsort | map('first') | list }} {{ (l | max(attribute='n')).k }} {{ l | unique(attribute='k') | list | length }}`,
			`[3, 1, 2] ['a', 'B'] A 2`},
		{`{{ l | selectattr('n', 'gt', 1) | rejectattr('k', 'equalto', 'A') | join(attribute='k') }} {{ [0, 1] | select | list }} {{ d | list }} {{ s | last }} {{ s | reverse }}`,
			`b [1] ['items', 'get', 'keys', 'b'] 🦀 🦀 ëoZ`},
		{`{{ s['type'] }}{{ l['k'] }}{{ l[9] }} {{ l.0.k }} {{ l[-1].k }} {{ s[:none] }} {{ s[9::-2] }} {{ [1, 2, 3][-9:2] }} {{ ['a', 'b'][true] }}`,
			` b a Zoë 🦀 🦀ëZ [1, 2] b`},
		{`{{ missing | default('a') }}{{ '' | default('b', true) }}{{ none | d('c') }}{{ missing | default }}{{ 'd' if false }}{{ 1 if 0 else 2 if 0 else 3 }}`,
			`abNone3`},
		{`{% filter replace('a', 'b') | upper %}a{{ 1 }}{% endfilter %}{% set t %} x {% endset %}{{ t }}{% set q = [] %}{% set _ = q.append(1) %}{{ q }}`,
			`B1 x [1]`},
		{`{% macro f(a, b=2) %}{{ a }}{{ b }}{{ caller() if caller }}{% endmacro %}{{ f(b=1, a=3) }}{% call f(1) %}c{% endcall %}`,
			`3112c`},
		{"  {% if 1 %}\n a\n  {%+ if 1 +%}\nb {#- c #}\n  {# d #}\n{{ 1 }}\n {%- endif %} {% endif %}\n",
			" a\n  \nb1 "},
		{"{% raw %}\n{{ a }}\n {% endraw %}\nb {{- ' c ' -}} d",
			"\n{{ a }}\nb c d"},
	} {
		if got, err := render(c.source, testNames); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.source, got, err, c.want)
		}
	}
}

func TestWhatIsNotKnownIsAnError(t *testing.T) {
	for _, source := range []string{
		`{{ l | groupby('k') }}`, `{{ l | map('shuffle') }}`, `{{ l | sort(key=1) }}`, `{{ s.find('o', 2) }}`, `{{ s.zfill(9) }}`,
		`{{ s is lower }}`, `{{ 1 / 0 }}`, `{{ 1 % 0 }}`, `{{ 2 ** 60 + 1 }}`, `{{ s - 1 }}`, `{{ s < 1 }}`, `{{ '{:>3}'.format(1) }}`,
		`{{ '%s %s' % 1 }}`, `{{ 1.5 | round(0, 'floor') }}`, `{{ range(*l) }}`, `{{ strftime_now('%U') }}`, `{{ 1 2 }}`, `{{ 1`,
		`{% for x in l recursive %}{% endfor %}`, `{% set a, b = 1, 2 %}`, `{% endfor %}`, `{% macro f() %}{{ kwargs }}{% endmacro %}`,
	} {
		if got, err := render(source, testNames); err == nil {
			t.Errorf("%s: got %q, want an error", source, got)
		}
	}
}

func TestANumberKeepsItsSpellingAndItsValue(t *testing.T) {
	got, err := render(`{{ a }} {{ [b] | tojson }} {{ a + 1 }} {{ b == 1000 }} {{ a > 1 }} {{ a is string }} {{ a is float }} {{ 1 if z else 0 }}`,
		`{"a": 1.50, "b": 1e3, "z": 0.00}`)
	if want := "1.50 [1e3] 2.5 True True False True 0"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
