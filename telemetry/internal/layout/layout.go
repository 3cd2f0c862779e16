// Package layout lets tests hold a Go struct against the layout of the C struct that it stands for.
package layout

import (
	"fmt"
	"reflect"
	"strings"
)

// Of writes the size of T and the offsets of its named fields: "16: count@0 next@8".
func Of[T any]() string {
	t := reflect.TypeFor[T]()
	parts := []string{fmt.Sprintf("%d:", t.Size())}
	for field := range t.Fields() {
		if field.Name != "_" && !field.Anonymous {
			parts = append(parts, fmt.Sprintf("%s@%d", field.Name, field.Offset))
		}
	}
	return strings.Join(parts, " ")
}

// Check reports each pair of got and want that differs.
func Check(t interface{ Errorf(string, ...any) }, pairs [][2]string) {
	for _, pair := range pairs {
		if pair[0] != pair[1] {
			t.Errorf("layout is %q, want %q", pair[0], pair[1])
		}
	}
}
