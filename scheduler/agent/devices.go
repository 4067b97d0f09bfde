package agent

import (
	"encoding/json"
	"os"
	"time"

	"ebbtide/internal/wire"
	"ebbtide/scheduler/agent/internal/nvidia"
)

func printCards() error {
	// A driver that hangs must not keep this process after its caller has gone.
	defer time.AfterFunc(time.Minute, func() { os.Exit(1) }).Stop()
	listing := wire.Listing{Version: wire.Version}
	var err error
	if _, listing.Cards, err = nvidia.Open(); err != nil {
		listing.Error = err.Error()
	}
	return json.NewEncoder(os.Stdout).Encode(listing)
}
