package telemetry

func systemReaders() []reader { return nil }
