package doctor

import "shale/internal/fault"

// checkSettings has a check for each thing that is wrong with the settings file, and none for a sound one.
func checkSettings(o Options) (checks []Check) {
	const file = "settings.json"
	if o.SettingsErr != nil {
		cause, remedy := fault.Explain(o.SettingsErr)
		checks = append(checks, Check{
			Name: "file", Status: Fail, Setting: file, Detail: cause, Verdict: remedy,
			Summary: "The settings file has a mistake.", Advice: cause + " " + remedy,
		})
	}
	for _, unknown := range o.UnknownSettings {
		checks = append(checks, Check{
			Name: "unknown key", Status: Warn, Setting: file, Detail: unknown, Verdict: "correct or remove the key, which has no effect.",
			Summary: "A line of the settings file has no effect.", Advice: unknown,
		})
	}
	return checks
}
