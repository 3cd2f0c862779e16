package plan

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
	next.Drafts = true
	return next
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
