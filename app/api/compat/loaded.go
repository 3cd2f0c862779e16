package compat

import "shale/engine"

// LoadedModel is an entry of models: a model that is loaded or loading.
type LoadedModel struct {
	Model      string       `json:"model"`
	Default    bool         `json:"default"`
	State      engine.State `json:"state"`
	MaxContext count        `json:"max_context"`
	Placement  text         `json:"placement"`
	VRAMBytes  size         `json:"vram_bytes"`
	RAMBytes   size         `json:"ram_bytes"`
	Running    int          `json:"running"`
	Queued     int          `json:"queued"`
}

func loadedModels(s engine.Stats) []LoadedModel {
	all := []LoadedModel{}
	for i, m := range s.All() {
		if !m.Loaded() && m.State != engine.Loading {
			continue
		}
		var vramBytes int64
		for _, d := range m.Model.Devices {
			vramBytes += d.HeldBytes()
		}
		all = append(all, LoadedModel{
			Model: m.Model.ID, Default: i == 0, State: m.Shown(), MaxContext: set(m.Model.ContextTokens), Placement: set(m.Model.Placement),
			VRAMBytes: when(m.Loaded(), vramBytes), RAMBytes: when(m.Loaded(), m.Model.HostBytes+m.Model.WorkBytes),
			Running: len(m.Running), Queued: m.Queued,
		})
	}
	return all
}

func (s *samples) addModels(all []LoadedModel) {
	seen := map[string]bool{}
	for _, m := range all {
		if seen[labelValue(m.Model)] { // Prometheus refuses a whole scrape for one repeated series
			continue
		}
		seen[labelValue(m.Model)] = true
		const memory = "What the model holds, by place: vram or ram."
		s.add("shale_model_loaded", "1 for a model that is loaded, and 0 while it loads.", flag(m.State != engine.Loading), "model", m.Model)
		s.add("shale_model_requests_running", "Requests that the model is working on.", exactly(m.Running), "model", m.Model)
		s.add("shale_model_requests_waiting", "Requests that wait for the model.", exactly(m.Queued), "model", m.Model)
		s.add("shale_model_bytes", memory, float(m.VRAMBytes), "model", m.Model, "place", "vram")
		s.add("shale_model_bytes", memory, float(m.RAMBytes), "model", m.Model, "place", "ram")
	}
}
