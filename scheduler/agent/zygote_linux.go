package agent

import (
	"encoding/json"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"ebbtide/internal/guard"
	"ebbtide/internal/wire"
)

// A zygote is sent a trial's number with its socket and its log, and forks. It
// reports once when it is ready, and then each trial's start and end.
type zygote struct {
	pid   int
	conn  *net.UnixConn
	heard chan zygoteReport
	ready bool
}

type zygoteReport struct {
	Trial   int             `json:"trial"`
	PID     int             `json:"pid"` // the trial has just been forked
	Status  unix.WaitStatus `json:"status"`
	PeakKiB int64           `json:"peak_kib"`
	Error   string          `json:"error"` // the fork failed
}

func startZygote(command []string) (*zygote, error) {
	conn, theirs, err := wire.Pair(true)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	pid, err := spawn(command, nil, os.Stdout, theirs, true)
	if err != nil {
		return nil, err
	}
	// With room for every running trial, the zygote never blocks while fork does.
	z := &zygote{pid: pid, conn: conn, heard: make(chan zygoteReport, 4096)}
	guard.Go(func() error {
		defer close(z.heard)
		packet := make([]byte, 4096)
		for {
			size, err := conn.Read(packet)
			if err != nil {
				return err
			}
			var report zygoteReport
			if err := json.Unmarshal(packet[:size], &report); err != nil {
				return err
			}
			z.heard <- report
		}
	})
	return z, nil
}

// reports is closed when the zygote has gone, and nil if there is none.
func (z *zygote) reports() <-chan zygoteReport {
	if z == nil {
		return nil
	}
	return z.heard
}

func (z *zygote) fork(number int, socket, log *os.File) error {
	_, _, err := z.conn.WriteMsgUnix([]byte(strconv.Itoa(number)), unix.UnixRights(int(socket.Fd()), int(log.Fd())), nil)
	return err
}
