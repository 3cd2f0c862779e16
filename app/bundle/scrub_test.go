package bundle

import "testing"

func TestScrub(t *testing.T) {
	s := Private{Secrets: []string{`k"ey<1>\x`, "", "Be a pirate.\nMy cat is called Möhre."}, Names: []string{"al", "Zoë Quill", ""}}.scrubber()
	for text, want := range map[string]string{
		`key k"ey<1>\x "k\"ey\u003c1\u003e\\x" k%22ey%3C1%3E%5Cx`: `key (hidden) "(hidden)" (hidden)`,
		`"Be a pirate.\nMy cat is called M\u00f6hre."`:            `"(hidden)"`,
		"> My cat is called Möhre.":                               "> (hidden)",
		`al al total alloc /srv/al/m D:\AL\m "D:\\al" "x\nal"`:    `(name) (name) total alloc /srv/(name)/m D:\(name)\m "D:\\(name)" "x\n(name)"`,
		`D:\ZOË QUILL\m "Zo\u00eb Quill" Zo%C3%AB%20Quill`:        `D:\(name)\m "(name)" (name)`,
		`C:\Users\ZOQUIL~1\AppData "C:\\Users\\Bo Bell\\m"`:       `C:\Users\(name)\AppData "C:\\Users\\(name)\\m"`,
		"/home/other is full, /media/other/disk":                  "/home/(name) is full, /media/(name)/disk",
		"Authorization: Bearer abc.def ?api_key=old&x=1":          "Authorization: Bearer (hidden) ?api_key=(hidden)&x=1",
		"https://me:word@mirror.example hf_abcdefghijklmnopqrs":   "https://(hidden)@mirror.example (hidden)",
	} {
		if got := string(s.scrub([]byte(text))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
