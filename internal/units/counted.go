package units

// Counted writes a count with a noun whose plural ends in s: "1 token", "2,048 tokens".
func Counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(int(n)) + " " + noun + "s"
}
