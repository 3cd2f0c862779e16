package compat

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// journal is the reply of /api/requests.
type journal struct {
	Requests   []entry `json:"requests"`
	Persistent bool    `json:"persistent"` // never: a restart empties it
	Loaded     bool    `json:"loaded"`
	AutoLoad   bool    `json:"auto_load"`
}

// entry is a request that runs or has ended.
type entry struct {
	ID        int64   `json:"id,string"` // scripts join it to the route as it is
	Model     text    `json:"model"`
	Client    text    `json:"client"`
	StartedAt float64 `json:"started_at"`
	State     string  `json:"state"`
	Usage     struct {
		PromptTokens count `json:"prompt_tokens"`
		ReplyTokens  int   `json:"completion_tokens"`
	} `json:"usage"`
	QueueS      amount        `json:"queue_s"`
	FirstTokenS amount        `json:"first_token_s"`
	WallclockS  amount        `json:"wallclock_s"`
	Timings     *wire.Timings `json:"timings,omitzero"`
}

// Requests answers /api/requests with the running and the latest requests, or with the one that ?id names.
func (r *Reporter) Requests(w http.ResponseWriter, request *http.Request) error {
	s := r.source.Stats()
	entries := each(s.History, endedEntry)
	for _, m := range s.All() {
		entries = append(entries, each(m.Running, runningEntry)...)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.ID, a.ID) })
	id := request.URL.Query().Get("id")
	if id == "" {
		wire.WriteJSON(w, http.StatusOK, journal{Requests: entries, Loaded: s.Loaded(), AutoLoad: wakes(s)})
		return nil
	}
	i := slices.IndexFunc(entries, func(e entry) bool { return strconv.FormatInt(e.ID, 10) == id })
	if i < 0 {
		return wire.Refuse(http.StatusNotFound, "request_not_found", "Shale keeps no request %.40q. /api/requests lists those that it does.", id)
	}
	wire.WriteJSON(w, http.StatusOK, entries[i])
	return nil
}

func newEntry(r engine.Record, state string) entry {
	e := entry{ID: r.ID, Model: set(r.Model), Client: set(r.Client), StartedAt: unixSeconds(r.Began), State: state}
	e.Usage.PromptTokens, e.Usage.ReplyTokens = set(r.PromptTokens), r.ReplyTokens
	return e
}

func runningEntry(r engine.Running) entry {
	return newEntry(engine.Record{ID: r.ID, Began: r.Began, Client: r.Client, Usage: r.Usage}, stateOf(r))
}

func endedEntry(r engine.Record) entry {
	state := "completed"
	if r.Finish == engine.FinishCancelled || r.Finish == engine.FinishFailed {
		state = finishName(r.Finish, "cancelled")
	}
	e := newEntry(r, state)
	e.QueueS, e.WallclockS = when(true, r.QueueTime.Seconds()), when(true, duration(r).Seconds())
	if replied(r) {
		e.FirstTokenS, e.Timings = when(true, firstToken(r).Seconds()), wire.NewTimings(r.Usage)
	}
	return e
}
