package schema

import (
	"slices"

	"shale/engine/grammar/internal/work"
)

// prune drops every alternative, property and region that no finite value can fill. What is left can always be
// finished.
func prune(m *work.Meter, values []*Value) {
	found := map[*Value]bool{}
	exists := func(v *Value) bool { return found[v] }
	possibleArray := func(a *Array) bool { return a.measure(m, exists) }
	possibleObject := func(o *Object) bool {
		m.Spend(1 + len(o.Properties)/2)
		return o.Possible(exists)
	}
	for more := true; more; {
		more = false
		for _, v := range slices.Backward(values) { // inner values come late
			m.Spend(1)
			if found[v] {
				continue
			}
			scalar := v.Constants != 0 || len(v.Numbers)+len(v.Strings) > 0
			if scalar || slices.ContainsFunc(v.Arrays, possibleArray) || slices.ContainsFunc(v.Objects, possibleObject) {
				found[v] = true
				more = true
			}
		}
	}
	for _, v := range values {
		v.Arrays = slices.DeleteFunc(v.Arrays, func(a *Array) bool { return !possibleArray(a) })
		v.Objects = slices.DeleteFunc(v.Objects, func(o *Object) bool { return !possibleObject(o) })
		for _, o := range v.Objects {
			o.Properties = slices.DeleteFunc(o.Properties, func(p Property) bool { return !found[p.Value] })
			o.Others = slices.DeleteFunc(o.Others, func(r Region) bool { return !found[r.Value] })
		}
	}
}

// measure works out how many items the array's demands need, given which values exist, and reports whether an array
// has the shape.
func (a *Array) measure(m *work.Meter, exists func(*Value) bool) bool {
	last, sets := len(a.Items)-1, a.Demands()+1
	m.Spend(len(a.Items) * (2 + sets*sets/4))
	a.needs = make([][]int, len(a.Items))
	for index := last; index >= 0; index-- {
		a.needs[index] = make([]int, sets)
		next := a.needs[min(index+1, last)]
		for unmet := 1; unmet < sets; unmet++ {
			needs := Unbounded
			for met, item := range a.Items[index] {
				if exists(item) && met&^unmet == 0 && (met != 0 || index < last) {
					needs = min(needs, 1+next[unmet&^met])
				}
			}
			a.needs[index][unmet] = needs
		}
	}
	missing := slices.IndexFunc(a.Items, func(item []*Value) bool { return !exists(item[0]) })
	return (missing < 0 || a.Least <= missing) && a.CanEnd(0, a.Demands())
}
