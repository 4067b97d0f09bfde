package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"ebbtide/internal/guard"
	"ebbtide/internal/helper"
	"ebbtide/internal/wire"
)

// patience is how long stop waits. A trial stuck in the kernel must not hang the caller.
const patience = 30 * time.Second

// An agentProcess is the library's end of a running ebbtide-agent.
type agentProcess struct {
	conn    *net.UnixConn
	decoder *json.Decoder
	exited  <-chan error
	unwatch func() bool
}

func startAgent(ctx context.Context, options Options, cards []wire.Card) (*agentProcess, error) {
	path, err := options.agentSearch().Find(helper.Agent)
	if err != nil {
		return nil, err
	}
	setup := wire.Setup{Version: wire.Version, Parent: os.Getpid(), MemoryLimit: options.MemoryLimit, Timeout: options.TrialTimeout, Cards: cards}
	if setup.Command, err = helper.Resolve(options.Command, options.Env); err != nil {
		return nil, err
	}
	// In a session of its own, the agent outlives a signal to the caller's group, and cleans up.
	command := &exec.Cmd{Path: path, Args: []string{path}, Env: options.Env, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	command.ExtraFiles = make([]*os.File, 1, 2)
	if options.Zygote != nil {
		payload, err := unix.FcntlInt(uintptr(options.Zygote.Payload), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("taking the trials' payload: %w", err)
		}
		command.ExtraFiles = append(command.ExtraFiles, os.NewFile(uintptr(payload), "payload"))
		defer command.ExtraFiles[1].Close()
		setup.Zygote = options.Zygote.Command
	}
	conn, theirs, err := wire.Pair(false)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	command.ExtraFiles[0] = theirs
	if err := command.Start(); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("starting %s: %w", helper.Agent, err)
	}
	a := &agentProcess{conn: conn, decoder: json.NewDecoder(conn), exited: guard.Go(command.Wait)}
	a.unwatch = context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	a.send(setup)
	return a, nil
}

// send ignores failure: receive then says what became of the agent.
func (a *agentProcess) send(message any) { _ = json.NewEncoder(a.conn).Encode(message) }

func (a *agentProcess) receive(ctx context.Context) (event wire.Event, err error) {
	const resumes = "the trials so far are kept, and the same call resumes"
	switch err = a.decoder.Decode(&event); {
	case ctx.Err() != nil:
		return event, ctx.Err()
	case err != nil:
		return event, fmt.Errorf("%s has died (%w); %s", helper.Agent, err, resumes)
	case event.Fatal != "":
		return event, fmt.Errorf("%s; %s", event.Fatal, resumes)
	}
	return event, nil
}

// stop has the agent end every trial, and waits for it to go. Shutting the
// socket down reaches the agent even if the caller's forks hold copies of it.
func (a *agentProcess) stop() {
	a.unwatch()
	_ = a.conn.CloseWrite()
	_ = a.conn.Close()
	select {
	case <-a.exited: //nolint:errcheck // receive has reported any failure that mattered
	case <-time.After(patience):
	}
}
