// Package agent is the supervisor of one node's trials. It starts each in a
// process of its own, relays its messages, and ends whatever it leaves running.
//
// The agent is a subreaper, and so is each trial. An orphan therefore stays
// with its trial while that runs, and comes to the agent only when the trial has
// ended: any child that the agent did not start is a leftover.
package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ebbtide/internal/guard"
	"ebbtide/internal/wire"
)

type agent struct {
	setup   wire.Setup
	library *net.UnixConn
	writing sync.Mutex

	trials   map[int]*trial
	commands map[int]int // trials that are our own children, by process id
	zygote   *zygote
	watcher  watcher
	held     []wire.Request // until the zygote is ready
}

// Main is the program ebbtide-agent, given its arguments.
func Main(args []string) error {
	// A child's parent-death signal follows the thread that started it, and
	// prctl settings belong to the thread that calls exec.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	exitIfCommand(args)
	switch {
	case len(args) > 1 && args[0] == execArgument:
		return becomeTrial(args[1:])
	case len(args) == 1 && args[0] == sweepArgument:
		sweep(spareNone)
		return nil
	case len(args) == 1 && (args[0] == wire.ListArgument || args[0] == wire.HoldersArgument):
		return printCards(args[0] == wire.HoldersArgument)
	}
	library, err := wire.Adopt(wire.ControlFD)
	if err != nil || len(args) > 0 {
		return errors.New("this program is started by the ebbtide library; by hand, it has the commands run and doctor")
	}
	a := &agent{library: library, trials: map[int]*trial{}, commands: map[int]int{}, watcher: newWatcher()}
	err = guard.Do(a.serve)
	sweep(spareNone)
	if err != nil {
		_ = library.SetWriteDeadline(time.Now().Add(time.Second))
		a.send(wire.Event{Fatal: err.Error()})
	}
	return err
}

func (a *agent) serve() error {
	ended, stop := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)

	decoder := json.NewDecoder(a.library)
	if err := a.begin(decoder); err != nil {
		return err
	}
	requests := make(chan wire.Request)
	libraryGone := guard.Go(func() error {
		for {
			var request wire.Request
			if err := decoder.Decode(&request); err != nil {
				return err
			}
			requests <- request
		}
	})
	ticks := time.Tick(watchEvery)
	readings, cards := readCards(a.setup.Cards), newCardWatcher(a.setup.Cards)
	for {
		var err error
		select {
		case request := <-requests:
			err = a.handle(request)
		case report, open := <-a.zygote.reports():
			err = a.hear(report, open)
		case <-ended:
			a.reap()
		case <-ticks:
			// The socket stays open when a caller that has forked dies. Polling,
			// unlike a pidfd, works on the kernels of older clusters.
			if os.Getppid() != a.setup.Parent {
				return nil
			}
			a.watcher.watch(a.trials, a.setup, a.send)
		case reading := <-readings:
			a.send(wire.Event{GPULoad: cards.watch(reading, a.trials)})
		case <-libraryGone: //nolint:errcheck // however it went, the work is over
			return nil
		case received := <-stop:
			return fmt.Errorf("the agent was told to stop (%v)", received)
		}
		if err != nil {
			return err
		}
	}
}

func (a *agent) begin(decoder *json.Decoder) (err error) {
	if err := decoder.Decode(&a.setup); err != nil {
		return err
	}
	if a.setup.Version != wire.Version {
		return wire.ErrVersion
	}
	if len(a.setup.Zygote) > 0 {
		a.zygote, err = startZygote(a.setup.Zygote)
	}
	return err
}

// send ignores failure: if the library has gone, serve is about to see it.
func (a *agent) send(event wire.Event) {
	a.writing.Lock()
	defer a.writing.Unlock()
	_ = json.NewEncoder(a.library).Encode(event)
}

func (a *agent) handle(request wire.Request) error {
	if request.Log != "" {
		if a.zygote != nil && !a.zygote.ready {
			a.held = append(a.held, request)
			return nil
		}
		if err := a.start(request); err != nil {
			return fmt.Errorf("cannot start trial %d: %w", request.Trial, err)
		}
	}
	if trial, running := a.trials[request.Trial]; running && request.Kill {
		trial.kill(wire.Asked)
	} else if running {
		trial.write(request.Line)
	}
	return nil
}

func (a *agent) start(request wire.Request) error {
	log, err := os.OpenFile(request.Log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	conn, theirs, err := wire.Pair(false)
	if err != nil {
		return err
	}
	defer theirs.Close()
	a.trials[request.Trial] = relay(request.Trial, conn, a.send)
	a.trials[request.Trial].lease = request.Lease
	if a.zygote != nil {
		return a.zygote.fork(request.Trial, theirs, log)
	}
	command := append([]string{"/proc/self/exe", execArgument}, a.setup.Command...)
	pid, err := spawn(command, request.Env, log, theirs, len(a.setup.Zygote) > 0)
	if err == nil {
		a.commands[pid] = request.Trial
		a.watcher.adopt(a.trials[request.Trial], pid, 0)
	}
	return err
}

func (a *agent) hear(report zygoteReport, open bool) error {
	switch {
	case !open && a.zygote.ready:
		return errors.New("the process that forks the trials has died")
	case !open:
		a.zygote = nil // each trial gets a fresh interpreter instead
	case !a.zygote.ready:
		a.zygote.ready = true
	case report.Error != "":
		return fmt.Errorf("cannot start trial %d: %s", report.Trial, report.Error)
	case report.PID != 0:
		inherited, _ := resident(a.zygote.pid)
		a.watcher.adopt(a.trials[report.Trial], report.PID, inherited)
	default:
		a.finish(report.Trial, report.Status, report.PeakKiB)
	}
	held := a.held
	a.held = nil
	for _, request := range held {
		if err := a.handle(request); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) reap() {
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		if number, isTrial := a.commands[pid]; isTrial {
			delete(a.commands, pid)
			a.finish(number, status, usage.Maxrss)
		}
	}
}

// finish reports a trial's end only after all that it left behind has gone.
func (a *agent) finish(number int, status unix.WaitStatus, peakKiB int64) {
	sweep(func(pid int) bool {
		_, isTrial := a.commands[pid]
		return isTrial || a.zygote != nil && pid == a.zygote.pid
	})
	if trial, running := a.trials[number]; running {
		delete(a.trials, number)
		// The kernel's own high-water mark catches a peak between two looks.
		peak := max(trial.peak, peakKiB<<10-trial.inherited-trial.shared)
		trial.end(wire.Exit{Failure: describe(status), Killed: trial.killed, PeakMemory: peak, PeakGPU: trial.gpuPeak})
	}
}
