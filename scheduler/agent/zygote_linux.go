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

// A zygote is sent a number with a socket, and forks. It reports when it is ready,
// and each fork's start and end. Forking a large process is slow, so one fork is
// kept waiting for the next trial.
type zygote struct {
	pid   int
	conn  *net.UnixConn
	heard chan zygoteReport
	ready bool
	size  int64 // which its forks start with
	forks map[int]*trial
	last  int // the newest fork's number
	spare *trial
}

type zygoteReport struct {
	Ready   bool            `json:"ready"`
	Fork    int             `json:"fork"`
	PID     int             `json:"pid"` // it has just been forked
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
	pid, err := spawn(command, nil, os.Stdout, os.Stdout, theirs, true)
	if err != nil {
		return nil, err
	}
	// With room for every running trial, the zygote never blocks while fork does.
	z := &zygote{pid: pid, conn: conn, heard: make(chan zygoteReport, 4096), forks: map[int]*trial{}}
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

// forkAhead sees that there is a spare, if there is a zygote.
func (z *zygote) forkAhead() error {
	if z == nil || z.spare != nil {
		return nil
	}
	t, theirs, err := newTrial()
	if err != nil {
		return err
	}
	defer theirs.Close()
	z.last++
	z.forks[z.last], z.spare = t, t
	return wire.Write(z.conn, []byte(strconv.Itoa(z.last)), theirs)
}

// take returns the spare, whose process may be yet to start.
func (z *zygote) take() (*trial, error) {
	err := z.forkAhead()
	t := z.spare
	z.spare = nil
	return t, err
}

// forget returns a fork that has ended.
func (z *zygote) forget(number int) *trial {
	t := z.forks[number]
	if delete(z.forks, number); t == z.spare {
		z.spare = nil
	}
	return t
}

// importMore ends the spare, which lacks the new modules. A fresh interpreter needs none.
func (z *zygote) importMore(payload *os.File) error {
	if z == nil {
		return nil
	}
	if z.spare != nil {
		z.spare.kill(wire.Asked)
	}
	z.spare, z.ready = nil, false
	return wire.Write(z.conn, []byte("import"), payload)
}

func (z *zygote) close() {
	_ = z.conn.Close()
	for _, t := range z.forks {
		_ = t.conn.Close()
	}
}
