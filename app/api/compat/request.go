package compat

import (
	"time"

	"shale/app/api/internal/wire"
	"shale/app/models"
	"shale/engine"
)

// request is a row of the history.
type request struct {
	ID           int64       `json:"id"`
	Time         float64     `json:"time"`
	Client       text        `json:"client"`
	DurationS    float64     `json:"duration_s"`
	Finish       text        `json:"finish"`
	PromptTokens count       `json:"prompt_tokens"`
	PromptTotal  count       `json:"prompt_total"`
	PromptRead   int         `json:"prompt_read"`
	Reused       int         `json:"reused"`
	ReusedFrom   text        `json:"reused_from"`
	DifferedAt   *difference `json:"differed_at"`
	OutputTokens int         `json:"output_tokens"`
	FirstTokenS  amount      `json:"first_engine_token_s"`
	PromptMS     amount      `json:"prompt_ms"`
	DecodeMS     amount      `json:"decode_ms"`
	DecodeTokS   amount      `json:"decode_tok_s"`
	drafts
	Images      *int     `json:"images,omitzero"`
	ImageTokens *int     `json:"image_tokens,omitzero"`
	EncodeMS    *float64 `json:"encode_ms,omitzero"`
}

// difference is where a prompt left the most alike one in the cache. Both count from 1.
type difference struct {
	Token int `json:"token"`
	Turn  int `json:"turn"`
}

// newRequest has the fields for pictures if the request had some, or the model can see.
func newRequest(r engine.Record, sees bool) request {
	row := request{
		ID: r.ID, Time: unixSeconds(r.Began), Client: set(r.Client), DurationS: duration(r).Seconds(),
		Finish: set(finishName(r.Finish, "cancel")), PromptTokens: set(r.PromptTokens), PromptTotal: set(r.PromptTokens),
		PromptRead: r.PrefilledTokens, Reused: r.CachedTokens, ReusedFrom: set(string(r.Reuse)), DifferedAt: wire.Known(difference(r.Miss)),
		OutputTokens: r.ReplyTokens, FirstTokenS: when(replied(r), firstToken(r).Seconds()),
		PromptMS: set(wire.Milliseconds(r.PrefillTime)), DecodeMS: when(replied(r), wire.Milliseconds(r.ReplyTime)),
		DecodeTokS: set(r.ReplyRate()), drafts: drafts{int64(r.DraftTokens), int64(r.AcceptedTokens)},
	}
	if sees || r.Pictures > 0 {
		row.Images, row.ImageTokens, row.EncodeMS = &r.Pictures, &r.PictureTokens, new(wire.Milliseconds(r.EncodeTime))
	}
	return row
}

// finishName takes the word for a cancelled request, which differs between Strata's JSON and vLLM's labels. Neither
// has one for tool calls.
func finishName(f engine.Finish, cancelled string) string {
	switch f {
	case engine.FinishCancelled:
		return cancelled
	case engine.FinishFailed:
		return "error"
	case engine.FinishCalls:
		return string(engine.FinishStop)
	}
	return string(f)
}

func firstToken(r engine.Record) time.Duration { return r.QueueTime + r.EncodeTime + r.PrefillTime }

func duration(r engine.Record) time.Duration { return firstToken(r) + r.ReplyTime }

// Notice is a models.Notice in the words of /metrics.
type Notice struct {
	Kind    models.NoticeKind `json:"kind"`
	State   engine.State      `json:"state"`
	Model   text              `json:"model"`
	Error   text              `json:"error"`
	Request *request          `json:"request,omitzero"`
	Missed  int               `json:"missed"`
}

// NewNotice translates a notice.
func NewNotice(n models.Notice) Notice {
	out := Notice{Kind: n.Kind, State: n.State, Model: set(n.Model), Error: errorText(n.Err), Missed: n.Missed}
	if n.Kind == models.RequestBegun || n.Kind == models.RequestEnded {
		out.Request = new(newRequest(n.Request, false))
	}
	return out
}
