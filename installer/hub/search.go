package hub

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"shale/installer/download"
	"shale/internal/fault"
)

// Hit is a repository that a search has found.
type Hit struct {
	Repo      string `json:"id"`
	Downloads int    `json:"downloads"` // in the last 30 days
	Likes     int    `json:"likes"`
}

const (
	mostHits       = 20
	mostQueryBytes = 200
)

// chatTasks are the hub's names for what Shale chats with. Many repositories of GGUF files name no task.
var chatTasks = []string{"", "text-generation", "image-text-to-text", "any-to-any"}

// Search lists the repositories of GGUF chat models whose names have some words, the most downloaded first.
func (s Server) Search(ctx context.Context, words string) ([]Hit, error) {
	words = strings.Join(strings.Fields(words), " ")
	if words == "" || len(words) > mostQueryBytes {
		return nil, fault.New(fault.Invalid, "A search takes 1 to %d letters.", mostQueryBytes).Fix("Type a few words of the model's name, such as qwen coder.")
	}
	type listed struct {
		Hit
		Task string `json:"pipeline_tag"`
	}
	query := url.Values{"search": {words}, "filter": {"gguf"}, "sort": {"downloads"}, "direction": {"-1"}, "limit": {"60"}}
	answer, _, err := ask[[]listed](ctx, s, "/api/models?"+query.Encode())
	if err != nil {
		return nil, download.NetworkFault(ctx, err, "the search's results", s.URL, "Check the connection and try again, or give a model's whole name, like owner/repo.")
	}
	hits := []Hit{}
	for _, one := range answer {
		if r, ok := ParseName(one.Repo); ok && r.Repo == one.Repo && slices.Contains(chatTasks, one.Task) && len(hits) < mostHits {
			hits = append(hits, one.Hit)
		}
	}
	return hits, nil
}
