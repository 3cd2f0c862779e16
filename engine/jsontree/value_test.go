package jsontree

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestTextIsKept(t *testing.T) {
	v, err := Parse(`{"z":1.0,"a":[1e3,-0,12345678901234567890123,{}],"\u00e9<":"🦀\u2028\u0001\/\n","k":1,"b":[],"k":null}`)
	if err != nil {
		t.Fatal(err)
	}
	want := `{"z": 1.0, "a": [1e3, -0, 12345678901234567890123, {}], "é<": "🦀` + "\u2028" + `\u0001/\n", "k": null, "b": []}`
	if got := v.String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := v.Get("a").Format(Style{Comma: ",", Colon: ": ", Indent: " "}), "[\n 1e3,\n -0,\n 12345678901234567890123,\n {}\n]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDepth(t *testing.T) {
	for depth, allowed := range map[int]bool{MaxDepth: true, MaxDepth + 1: false} {
		if v, err := Parse(strings.Repeat("[", depth) + strings.Repeat("]", depth)); (err == nil) != allowed || (v != nil) != allowed {
			t.Errorf("%d levels: got %v", depth, err)
		}
	}
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	const seed = `{"a": [1, -2.5e1, true, false, null], "b\\\"": {"a": "\u00e9\t", "": []}}`
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		from, to := random.IntN(len(seed)), random.IntN(len(seed))
		text := seed[:to] + seed[from:min(len(seed), from+random.IntN(6))] + seed[min(len(seed), to+random.IntN(3)):]
		var got, want any
		v, err := Parse(text)
		if (err == nil) != json.Valid([]byte(text)) {
			t.Fatalf("%s: got %v", text, err)
		}
		if json.Unmarshal([]byte(text), &want) != nil {
			continue
		}
		if valid++; json.Unmarshal([]byte(v.String()), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %s", text, v)
		}
	}
	if valid < 500 {
		t.Errorf("only %d texts were valid", valid)
	}
}
