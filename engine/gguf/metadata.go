package gguf

import (
	"bytes"
	"encoding/binary"
	"math"
)

// kind is the type of a metadata value, numbered as in the file.
type kind uint32

const (
	kindUint8 kind = iota
	kindInt8
	kindUint16
	kindInt16
	kindUint32
	kindInt32
	kindFloat32
	kindBool
	kindString
	kindArray
	kindUint64
	kindInt64
	kindFloat64
)

// width returns the size of one value, or 0 for a kind that has no fixed size.
func (k kind) width() int {
	switch k {
	case kindUint8, kindInt8, kindBool:
		return 1
	case kindUint16, kindInt16:
		return 2
	case kindUint32, kindInt32, kindFloat32:
		return 4
	case kindUint64, kindInt64, kindFloat64:
		return 8
	default:
		return 0
	}
}

// integer decodes the value at the start of b. It fails for other kinds, and past the range of int64.
func (k kind) integer(b []byte) (int64, bool) {
	switch k {
	case kindUint8:
		return int64(b[0]), true
	case kindInt8:
		return int64(int8(b[0])), true
	case kindUint16:
		return int64(binary.LittleEndian.Uint16(b)), true
	case kindInt16:
		return int64(int16(binary.LittleEndian.Uint16(b))), true
	case kindUint32:
		return int64(binary.LittleEndian.Uint32(b)), true
	case kindInt32:
		return int64(int32(binary.LittleEndian.Uint32(b))), true
	case kindUint64, kindInt64:
		if n := int64(binary.LittleEndian.Uint64(b)); n >= 0 || k == kindInt64 {
			return n, true
		}
		return 0, false
	default:
		return 0, false
	}
}

// value stays encoded until it is asked for, so that opening a model does not build its vocabulary.
type value struct {
	kind  kind // of the elements, in an array
	array bool
	count int
	data  []byte
}

// Metadata is a model's table of settings. Each getter reports false if the key is absent or holds another type.
// The zero value is empty and ready for use.
type Metadata struct {
	keys   []string // in the order of the file
	values map[string]value
}

func (m Metadata) scalar(key string) (value, bool) {
	v, ok := m.values[key]
	return v, ok && !v.array
}

// String returns a text value.
func (m Metadata) String(key string) (string, bool) {
	if v, ok := m.scalar(key); ok && v.kind == kindString {
		return string(v.data[8:]), true
	}
	return "", false
}

// Int returns an integer of any width.
func (m Metadata) Int(key string) (int64, bool) {
	if v, ok := m.scalar(key); ok {
		return v.kind.integer(v.data)
	}
	return 0, false
}

// Float returns a number. It takes an integer too, since some writers store 1.0 as 1.
func (m Metadata) Float(key string) (float64, bool) {
	switch v, ok := m.scalar(key); {
	case ok && v.kind == kindFloat32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.data))), true
	case ok && v.kind == kindFloat64:
		return math.Float64frombits(binary.LittleEndian.Uint64(v.data)), true
	}
	n, ok := m.Int(key)
	return float64(n), ok
}

// Bool returns a flag.
func (m Metadata) Bool(key string) (set, ok bool) {
	if v, ok := m.scalar(key); ok && v.kind == kindBool {
		return v.data[0] != 0, true
	}
	return false, false
}

// Strings returns an array of texts. Each call decodes it afresh.
func (m Metadata) Strings(key string) ([]string, bool) {
	v := m.values[key]
	if !v.array || v.kind != kindString {
		return nil, false
	}
	all, list, at := string(v.data), make([]string, v.count), 0
	for i := range list {
		end := at + 8 + int(binary.LittleEndian.Uint64(v.data[at:]))
		list[i], at = all[at+8:end], end
	}
	return list, true
}

// Ints returns an array of integers of any width. Each call decodes it afresh.
func (m Metadata) Ints(key string) ([]int64, bool) {
	v := m.values[key]
	if _, integers := v.kind.integer(make([]byte, 8)); !v.array || !integers {
		return nil, false
	}
	list := make([]int64, v.count)
	for i := range list {
		n, ok := v.kind.integer(v.data[i*v.kind.width():])
		if !ok {
			return nil, false
		}
		list[i] = n
	}
	return list, true
}

// Bools returns an array of truth values. Each call decodes it afresh.
func (m Metadata) Bools(key string) ([]bool, bool) {
	v := m.values[key]
	if !v.array || v.kind != kindBool {
		return nil, false
	}
	list := make([]bool, v.count)
	for i := range list {
		list[i] = v.data[i] != 0
	}
	return list, true
}

// Floats returns an array of 32-bit floats. Each call decodes it afresh.
func (m Metadata) Floats(key string) ([]float64, bool) {
	v := m.values[key]
	if !v.array || v.kind != kindFloat32 {
		return nil, false
	}
	list := make([]float64, v.count)
	for i := range list {
		list[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(v.data[4*i:])))
	}
	return list, true
}

// Value lists the types that Set stores. llama.cpp insists on an exact type for each key.
type Value interface {
	uint16 | uint32 | int32 | float32 | bool | string | []bool | []int32 | []uint64 | []float32 | []string
}

// Set stores v under key, in place of any earlier value.
func Set[T Value](m *Metadata, key string, v T) {
	switch v := any(v).(type) {
	case uint16:
		m.put(key, value{kind: kindUint16, data: encode(v)})
	case uint32:
		m.put(key, value{kind: kindUint32, data: encode(v)})
	case int32:
		m.put(key, value{kind: kindInt32, data: encode(v)})
	case float32:
		m.put(key, value{kind: kindFloat32, data: encode(v)})
	case bool:
		m.put(key, value{kind: kindBool, data: encode(v)})
	case string:
		m.put(key, value{kind: kindString, data: appendString(nil, v)})
	case []bool:
		m.put(key, value{kind: kindBool, array: true, count: len(v), data: encode(v)})
	case []int32:
		m.put(key, value{kind: kindInt32, array: true, count: len(v), data: encode(v)})
	case []uint64:
		m.put(key, value{kind: kindUint64, array: true, count: len(v), data: encode(v)})
	case []float32:
		m.put(key, value{kind: kindFloat32, array: true, count: len(v), data: encode(v)})
	case []string:
		var data []byte
		for _, s := range v {
			data = appendString(data, s)
		}
		m.put(key, value{kind: kindString, array: true, count: len(v), data: data})
	}
}

func (m *Metadata) put(key string, v value) {
	if m.values == nil {
		m.values = map[string]value{}
	}
	if _, ok := m.values[key]; !ok {
		m.keys = append(m.keys, key)
	}
	m.values[key] = v
}

func encode[T uint16 | uint32 | int32 | float32 | bool | []bool | []int32 | []uint64 | []float32](v T) []byte {
	var b bytes.Buffer
	_ = binary.Write(&b, binary.LittleEndian, v) // cannot fail: the types have fixed sizes
	return b.Bytes()
}

func appendString(b []byte, s string) []byte {
	return append(binary.LittleEndian.AppendUint64(b, uint64(len(s))), s...)
}
