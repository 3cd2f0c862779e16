package setup

import (
	"shale/app/hardware"
	"shale/installer/settings"
)

// HidesCards is hidesCards.
func HidesCards(backend, wantedPack string, pc hardware.Survey) bool {
	return hidesCards(backend, wantedPack, pc)
}

// BestPack is bestPack.
func (s *Setup) BestPack(draft settings.Settings, pc hardware.Survey) hardware.Pack {
	pack, _ := s.bestPack(draft, pc)
	return pack
}
