package setup

import (
	"cmp"
	"context"

	"shale/app/client"
	"shale/installer/agents"
	"shale/internal/options"
)

// ConnectAgents shows, writes, undoes or checks the settings of coding agents. ownPort is 0 unless this process serves the API.
func (s *Setup) ConnectAgents(ctx context.Context, request agents.Request, ownPort int) (agents.Connection, error) {
	server, err := s.describeServer(ctx, ownPort)
	if err != nil {
		return agents.Connection{}, err
	}
	if request.Write && s.settings.SettingsErr() != nil { // the port and the key may be what cannot be read
		return agents.Connection{}, s.settings.SettingsErr()
	}
	return agents.Connect(ctx, server, request)
}

// describeServer describes the running Shale, which may be this process, or else the one that the settings would start.
func (s *Setup) describeServer(ctx context.Context, ownPort int) (agents.Server, error) {
	now := s.settings.InEffect()
	server, err := client.Client{Port: cmp.Or(ownPort, now.API.Port), Key: now.API.Key}.Find(ctx)
	if err != nil {
		return server, err
	}
	warn := func(text string) { server.Warnings = append(server.Warnings, text) }
	if now.API.Port == 0 {
		warn("The port changes with each start. Give it a number in Shale's settings.")
	}
	for _, m := range s.library.List() {
		if m.Embeds {
			server.Embedders = append(server.Embedders, m.Name)
		}
	}
	if !server.Running {
		server.Model = s.library.Chosen().Name
	}
	if server.Model == "" {
		warn("No model is chosen yet, so the size of the context is missing. Run the setup, and connect again.")
		return server, nil
	}
	if !server.Loaded && server.Model == s.library.Chosen().Name {
		offer, _ := s.Inspect(ctx, now) // a model that is gone has no images
		server.Images = now.Engine.Vision != options.VisionOff && (offer.Images || now.MMProj != "")
		server.ContextTokens = cmp.Or(server.ContextTokens, now.Engine.ContextTokens)
		if server.ContextTokens == 0 {
			p, _ := s.Plan(ctx, now) // without a plan, the context stays unknown
			server.ContextTokens = p.ContextTokens
		}
	}
	if server.ContextTokens == 0 {
		warn("The size of the context is not known. Connect again once the model is loaded.")
	}
	return server, ctx.Err()
}
