package responses

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"shale/app/api/internal/wire"
)

const whyGone = "Shale keeps only recent responses, in memory, and forgets them when it quits or its prompt cache is cleared or off. " +
	"Send the whole conversation in input, with store set to false."

// refers reports whether an item stands for a stored one. Its type may be left out.
func (item pastItem) refers() bool {
	return item.Type == "item_reference" || (item.Type == "" && item.Role == "" && len(item.ID) > 0)
}

// recalls reports whether the request needs anything of the store.
func (r *createRequest) recalls() bool {
	return r.PreviousResponseID != "" || slices.ContainsFunc(r.Input, pastItem.refers)
}

// rawInput is the input with each item as the client wrote it.
type rawInput []json.RawMessage

func (in *rawInput) UnmarshalJSON(data []byte) error {
	return wire.ListOrText(data, (*[]json.RawMessage)(in), func(string) json.RawMessage {
		return slices.Concat([]byte(`{"role":"user","content":`), data, []byte("}"))
	})
}

// recall puts the stored items in the place of the references in r.sent, and returns the conversation before them.
func (r *createRequest) recall(s *store) (earlier []json.RawMessage, err error) {
	earlier, found := s.conversation(r.PreviousResponseID)
	if !found {
		return nil, notFound("previous_response_not_found", "previous_response_id", "response", r.PreviousResponseID)
	}
	for i, item := range r.Input {
		if !item.refers() {
			continue
		}
		if r.sent[i], found = s.item(item.ID.Text()); !found {
			return nil, notFound("item_not_found", fmt.Sprintf("input[%d]", i), "item", item.ID.Text())
		}
	}
	return earlier, nil
}

func notFound(code, field, what, id string) error {
	p := wire.Refuse(http.StatusBadRequest, code, "The %s %.80q was not found. %s", what, id, whyGone)
	p.Field = field
	return p
}
