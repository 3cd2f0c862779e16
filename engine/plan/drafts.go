package plan

import "shale/units"

// Snapshots is how many earlier copies of its recurrent state a model keeps for drafts, and so how many drafts a pass
// can check. Each is as large as the state: 113 MiB in the flagship.
const Snapshots = 3

// withDrafts adds what drafts need, if there is room.
func (p Plan) withDrafts(n Needs, m Machine) Plan {
	more := n
	more.stateBytes *= 1 + Snapshots
	next, ok := p.grow(n, more, m)
	if !ok {
		p.Notes = append(p.Notes, "Memory is too tight for drafts, so the model runs without them.")
		return p
	}
	if next.Drafts = true; !n.Head.Exists() {
		return next
	}
	// The head works on every token, so it is of use only beside all the dense weights.
	if headed, ok := next.grow(n, more.withHead(p.ContextTokens), m); ok && p.Strategy != SomeLayers {
		headed.Head = n.Head
		return headed
	}
	next.Notes = append(next.Notes, "There is no room for the draft head's "+units.Bytes(n.Head.weightBytes)+", so drafts come from earlier text only.")
	return next
}

// withHead counts the head's weights, its KV and its compute buffer.
func (n Needs) withHead(tokens int) Needs {
	n.DenseBytes += n.Head.weightBytes + n.workFor(leastChunk, tokens)
	n.InputBytes += n.Head.inputBytes
	n.kvValues += n.layerValues
	return n
}

// grow places a model again with larger needs. They fit if its strategy stays, and an expert cache keeps most of its size.
func (p Plan) grow(before, after Needs, m Machine) (Plan, bool) {
	next := p
	next.place(after, m)
	if next.Strategy != p.Strategy || next.hostBytes(after, m) > m.FreeRAMBytes {
		return p, false
	}
	if p.Strategy != Tier || p.CacheBytes > 0 || after == before {
		return next, true
	}
	return next, p.leftBytes(after, m) >= max(p.leftBytes(before, m)*3/5, 2*after.LayerExpertBytes)
}
