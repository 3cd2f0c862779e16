package responses

import (
	"encoding/json"
	"fmt"
	"testing"

	"shale/engine"
)

func TestTheStoreKeepsWhatIsInUseWithinItsBudget(t *testing.T) {
	prompts := engine.NewPrompts("", 0, 0)
	s := newStore(prompts)
	mebibyte := make(json.RawMessage, 1<<20)
	respond := func(id, previous string) {
		r := &record{store: s, ticket: prompts.Ticket(0, engine.Request{}), entry: entry{previous: previous, items: []json.RawMessage{mebibyte}}}
		r.addItem(&item{ID: "msg_" + id})
		r.finish(id)
	}
	respond("first", "")
	respond("second", "first")
	for i := range 200 {
		respond(fmt.Sprint(i), "")
		if items, found := s.conversation("second"); len(items) != 4 || !found {
			t.Fatalf("after %d others: got %d items, want the conversation in use whole", i, len(items))
		}
	}
	if _, found := s.conversation("100"); found || len(s.responses.byID) != 63 {
		t.Errorf("got %d responses of a MiB, want the 63 latest", len(s.responses.byID))
	}
	if _, found := s.item("msg_0"); !found {
		t.Error("large inputs have pushed out an item")
	}
	respond("orphan", "100")
	if items, found := s.conversation("orphan"); found {
		t.Errorf("got %d items of a conversation that has lost its start", len(items))
	}
}
