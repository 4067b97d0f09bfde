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
	"runtime"

	"ebbtide/internal/wire"
	"ebbtide/scheduler/study"
)

// Run runs trials until the study ends, and returns once every process that it
// started has gone. A trial's failure is recorded, and is no error of Run's.
// If ctx ends, running trials are killed and recorded as interrupted.
//
// A study that had already ended is checked: see [study.Study.AskCheck].
// Nothing else may ask the study for trials meanwhile.
func Run(ctx context.Context, s *study.Study, options Options) (err error) {
	if err := options.validate(); err != nil {
		return err
	}
	r := run{study: s, options: options, trials: map[int]*conversation{}}
	cores := min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	r.admission = admission{cores: cores, fixed: options.Workers, ramp: 1, alone: map[int]bool{}}
	r.options.Env, r.ownThreads = shareThreads(options.Env, r.admission.threads())
	if r.agent, err = startAgent(ctx, r.options); err != nil {
		return err
	}
	err = r.loop(ctx)
	r.agent.stop()
	for _, trial := range r.trials {
		if tellErr := s.Tell(trial.Number, trial.interrupted()); err == nil {
			err = tellErr
		}
	}
	return cmp.Or(ctx.Err(), err)
}

type run struct {
	study      *study.Study
	agent      *agentProcess
	options    Options
	admission  admission
	ownThreads bool // the user has set no number of threads
	trials     map[int]*conversation
	begun      bool
}

func (r *run) loop(ctx context.Context) error {
	for {
		if err := r.fill(ctx); errors.Is(err, study.ErrDone) {
			return nil
		} else if err != nil {
			return err
		}
		event, err := r.agent.receive(ctx)
		if err == nil {
			err = r.handle(ctx, event)
		}
		if err != nil {
			return err
		}
	}
}

// fill starts trials while there is room and the study has any.
func (r *run) fill(ctx context.Context) error {
	for r.admission.admits(len(r.trials)) {
		trial, err := r.study.AskReproducibly()
		if errors.Is(err, study.ErrDone) && !r.begun {
			trial, err = r.study.AskCheck()
		}
		if len(r.trials) > 0 && errors.Is(err, study.ErrPending) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := r.start(ctx, trial); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) start(ctx context.Context, trial study.Trial) error {
	r.begun = true
	r.trials[trial.Number] = &conversation{Trial: trial, study: r.study}
	if len(r.trials) > 1 {
		for _, running := range r.trials {
			running.crowded = true
		}
	}
	if r.options.Began != nil && trial.Number != study.CheckNumber {
		if err := r.options.Began(ctx, trial); err != nil {
			return err
		}
	}
	first := struct {
		study.Trial
		Threads int `json:"threads,omitzero"`
	}{Trial: trial}
	if r.ownThreads {
		first.Threads = r.admission.threads()
	}
	r.agent.send(wire.Request{Trial: trial.Number, Log: trial.Log, Threads: first.Threads, Line: encode(first)})
	return nil
}

func (r *run) handle(ctx context.Context, event wire.Event) error {
	switch trial := r.trials[event.Trial]; {
	case event.Load != nil:
		r.admission.observe(*event.Load)
	case event.Exit != nil:
		return r.end(ctx, trial, *event.Exit)
	default:
		reply, kill := trial.hear(event.Line)
		if reply != "" || kill {
			r.agent.send(wire.Request{Trial: event.Trial, Line: reply, Kill: kill})
		}
	}
	return nil
}

func (r *run) end(ctx context.Context, trial *conversation, exit wire.Exit) error {
	result := trial.result(exit, r.options)
	delete(r.admission.alone, trial.Number)
	if result.State == study.Interrupted {
		r.admission.alone[trial.Number] = true
	} else if exit.Killed != wire.MachineFull { // a trial that cannot run at all says nothing of the rest
		r.admission.trust(exit.PeakMemory)
	}
	if err := r.study.Tell(trial.Number, result); err != nil {
		return err
	}
	delete(r.trials, trial.Number)
	if record, found := r.study.Record(trial.Number); found && r.options.Ended != nil {
		return r.options.Ended(ctx, record)
	}
	return nil
}
