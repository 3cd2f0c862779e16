package ws

import (
	"context"
	"errors"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/engine"
)

const idInUse = "id_in_use"

// startChat keeps what the share holds until the chat ends.
func (s *socket) startChat(ctx context.Context, c command, share *wire.Share) error {
	// Only this goroutine adds jobs, so what it finds free stays free.
	s.mu.Lock()
	taken, full := s.jobs[job{id: c.ID}] != nil, s.chats >= maxChats
	s.mu.Unlock()
	switch {
	case c.ID == "":
		return wire.Invalid("id", "The chat has no id. Give it a string that no other running chat of this socket has.")
	case taken:
		return wire.Refuse(http.StatusConflict, idInUse, "The chat %q is still running. Give this one another id.", c.ID)
	case full:
		return wire.Refuse(http.StatusTooManyRequests, "too_many_chats", "This socket has %d chats running. Wait for one to end.", maxChats)
	case len(c.Request) == 0:
		return wire.Invalid("request", "The chat has no request. Put the body of a Chat Completions request there.")
	}
	request, err := openai.ParseChat(c.Request)
	if err != nil {
		return err
	}
	request.Client, request.Caller = "websocket", s.caller
	id := c.ID
	chatting, cancel := context.WithCancel(ctx)
	s.mu.Lock()
	s.jobs[job{id: id}] = cancel
	s.chats++
	s.mu.Unlock()
	held := share.Move()
	s.running.Go(func() {
		defer cancel()
		last := s.chat(chatting, id, request)
		held.Release()
		// The chat keeps its place while it waits to write, and has given it up by the time the client hears of its end.
		s.writing.Lock()
		defer s.writing.Unlock()
		s.mu.Lock()
		delete(s.jobs, job{id: id})
		s.chats--
		s.mu.Unlock()
		if ctx.Err() == nil {
			s.writeMessage(last)
		}
	})
	return nil
}

// chat sends a reply, and returns its last message.
func (s *socket) chat(ctx context.Context, id string, request engine.Request) message {
	result, err := wire.Generate(ctx, s.backend, request, func(e engine.Event) {
		if m := step(e); m.Type != "" && ctx.Err() == nil {
			m.ID = id
			s.send(m)
		}
	})
	switch {
	case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		result.Finish = engine.FinishCancelled // even if the engine had finished: some of its events were not sent
	case err != nil:
		return failure(id, err)
	}
	return message{
		Type: "done", ID: id, Finish: string(result.Finish), Timings: wire.NewTimings(result.Usage),
		Usage: &usage{result.PromptTokens, result.CachedTokens, result.ReplyTokens, result.ThinkingTokens},
	}
}

// step translates an event. One that clients do not get has no type.
func step(e engine.Event) message {
	switch e.Kind {
	case engine.Waiting:
		return message{Type: "waiting"}
	case engine.Accepted:
		return message{Type: "accepted", Model: e.Model}
	case engine.Encoding:
		return message{Type: "encoding"}
	case engine.Prefilling:
		return message{Type: "reading", Progress: wire.NewProgress(e.Usage)}
	case engine.Scored:
		return message{Type: "logprob", Logprob: new(wire.NewLogprob(*e.Logprob))}
	case engine.Thinking:
		return message{Type: "thinking", Text: e.Text}
	case engine.Answer:
		return message{Type: "answer", Text: e.Text}
	case engine.CallEnded:
		return message{Type: "call", Call: newCall(e.Call)}
	}
	return message{}
}
