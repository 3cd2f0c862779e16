package format

// nemotronNano is Nemotron Nano 2: <TOOLCALL>[{"name": "f", "arguments": {…}}]</TOOLCALL>. Nemotron 3 writes as qwen does.
var nemotronNano = &Family{
	Name:     "Nemotron Nano 2",
	Thinking: thinkTags,
	padding:  "\n\n",
	signs:    []string{"<TOOLCALL>["},
	calls:    list{"<TOOLCALL>", "</TOOLCALL>"},
}
