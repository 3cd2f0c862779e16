// Probe prints one snapshot as JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"shale/telemetry"
)

func main() {
	if err := json.NewEncoder(os.Stdout).Encode(telemetry.Read(context.Background(), telemetry.Options{Folder: "."})); err != nil {
		log.Fatal(err)
	}
}
