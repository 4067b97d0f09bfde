// Package runner drives a study with one process per trial, so that whatever a
// trial allocates is returned when it ends.
//
// Each trial runs Options.Command under ebbtide-agent, and talks to the study
// in JSON lines on descriptor 3, as docs/c-and-go.md describes.
package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"

	"ebbtide/internal/invalid"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/study"
)

const mostWorkers = 4096

// Options say what a trial is, and how many run at once.
type Options struct {
	// Command is a program and its arguments. No shell reads it.
	Command []string `json:"command"`
	// Workers is the number of trials at a time; zero means one per usable core.
	Workers int `json:"workers"`
	// Env is the trials' environment, as "KEY=value"; nil means this process's.
	// Unless it sets a number of threads, the cores are divided among the workers.
	Env []string `json:"env"`
	// Agent is the path of ebbtide-agent. Without it, the program is sought in
	// the directory EBBTIDE_BIN, in Beside, beside this executable, and in PATH.
	Agent  string `json:"agent"`
	Beside string `json:"-"`
	// Zygote is for the Python package; other modules cannot name its type.
	Zygote *wire.Zygote `json:"-"`
}

// Run runs trials until the study ends, and returns once every process that it
// started has gone. A trial's failure is recorded, and is no error of Run's.
// If ctx ends, running trials are killed and recorded as interrupted.
//
// Nothing else may ask the study for trials meanwhile.
func Run(ctx context.Context, s *study.Study, options Options) error {
	if len(options.Command) == 0 {
		return invalid.Errorf("command is empty; it must name the program that runs a trial")
	}
	if options.Workers < 0 || options.Workers > mostWorkers {
		return invalid.Errorf("workers is %d; it must be from 1 to %d", options.Workers, mostWorkers)
	}
	cores := min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	options.Workers = cmp.Or(options.Workers, cores)
	if options.Env == nil {
		options.Env = os.Environ()
	}
	options.Env = shareThreads(options.Env, max(1, cores/options.Workers))

	agent, err := startAgent(ctx, options)
	if err != nil {
		return err
	}
	r := run{study: s, agent: agent, options: options, trials: map[int]*conversation{}}
	err = r.loop(ctx)
	agent.stop()
	for _, trial := range r.trials {
		if tellErr := s.Tell(trial.Number, trial.interrupted()); err == nil {
			err = tellErr
		}
	}
	return cmp.Or(ctx.Err(), err)
}

type run struct {
	study   *study.Study
	agent   *agentProcess
	options Options
	trials  map[int]*conversation
}

func (r *run) loop(ctx context.Context) error {
	for {
		if err := r.fill(); errors.Is(err, study.ErrDone) {
			return nil
		} else if err != nil {
			return err
		}
		event, err := r.agent.receive(ctx)
		if err == nil {
			err = r.handle(event)
		}
		if err != nil {
			return err
		}
	}
}

// fill starts trials while there are free workers and the study has any.
func (r *run) fill() error {
	for len(r.trials) < r.options.Workers {
		trial, err := r.study.AskReproducibly()
		if len(r.trials) > 0 && errors.Is(err, study.ErrPending) {
			return nil
		}
		if err != nil {
			return err
		}
		r.trials[trial.Number] = &conversation{Trial: trial, study: r.study}
		r.agent.send(wire.Request{Trial: trial.Number, Log: trial.Log, Line: encode(trial)})
	}
	return nil
}

func (r *run) handle(event wire.Event) error {
	trial := r.trials[event.Trial]
	if event.Exit == nil {
		if reply := trial.hear(event.Line); reply != "" {
			r.agent.send(wire.Request{Trial: event.Trial, Line: reply})
		}
		return nil
	}
	if err := r.study.Tell(event.Trial, trial.result(*event.Exit, r.options.Zygote != nil)); err != nil {
		return err
	}
	delete(r.trials, event.Trial)
	return nil
}
