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
	"fmt"
	"runtime"

	"ebbtide/internal/launch"
	"ebbtide/internal/lease"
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
	cards, err := options.gpus().Cards(ctx, options.agentSearch())
	if err != nil {
		return err
	}
	if len(cards) > 0 {
		r.pool = lease.NewPool(options.gpus().Request(), cards)
	}
	r.admission = newAdmission(options, min(runtime.GOMAXPROCS(0), runtime.NumCPU()), r.slots())
	r.options.Env, r.ownThreads = launch.ShareThreads(options.gpus().Environment(options.Env), r.admission.threads())
	config := launch.Config{
		Search: r.options.agentSearch(), Command: options.Command, Zygote: options.Zygote,
		MemoryLimit: options.MemoryLimit, Timeout: options.TrialTimeout, Cards: cards,
	}
	if r.agent, err = launch.Start(ctx, config); err != nil {
		return err
	}
	err = r.loop(ctx)
	r.agent.Stop()
	for _, trial := range r.trials {
		if tellErr := s.Tell(trial.Number, trial.interrupted()); err == nil {
			err = tellErr
		}
	}
	return cmp.Or(ctx.Err(), err)
}

type run struct {
	study      *study.Study
	agent      *launch.Agent
	options    Options
	admission  admission
	ownThreads bool // the user has set no number of threads
	trials     map[int]*conversation
	begun      bool
	pool       *lease.Pool // nil with no GPUs
	// waiting is one of the trials that needs more room than was free. No other starts before it.
	waiting *conversation
}

func (r *run) slots() int {
	if r.pool == nil {
		return 0
	}
	return r.pool.Slots()
}

func (r *run) loop(ctx context.Context) error {
	for {
		if err := r.fill(ctx); errors.Is(err, study.ErrDone) {
			return nil
		} else if err != nil {
			return err
		}
		event, err := r.agent.Receive(ctx)
		if err != nil {
			return fmt.Errorf("%w; the trials so far are kept, and the same call resumes", err)
		}
		if err := r.handle(ctx, event); err != nil {
			return err
		}
	}
}

// fill starts trials while there is room and the study has any.
func (r *run) fill(ctx context.Context) error {
	if r.waiting != nil {
		if err := r.start(ctx, r.waiting); err != nil {
			return err
		}
	}
	for r.waiting == nil && r.admission.admits(len(r.trials)) && (r.pool == nil || r.pool.HasRoom()) {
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
		r.begun, r.trials[trial.Number] = true, &conversation{Trial: trial, study: r.study}
		if err := r.start(ctx, r.trials[trial.Number]); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) start(ctx context.Context, trial *conversation) error {
	if r.waiting = nil; r.pool != nil {
		if trial.lease = r.pool.Grant(trial.Number, trial.ConfigID); trial.lease == nil {
			r.waiting = trial
			return nil
		}
	}
	if len(r.trials) > 1 {
		for _, running := range r.trials {
			running.crowded = true
		}
	}
	if r.options.Began != nil && trial.Number != study.CheckNumber {
		if err := r.options.Began(ctx, trial.Trial); err != nil {
			return err
		}
	}
	r.agent.Send(r.assignment(trial))
	return nil
}

// assignment carries the settings twice: a command starts with them, but a trial
// that the zygote forks must apply them from its first line.
func (r *run) assignment(trial *conversation) wire.Request {
	request := wire.Request{Trial: trial.Number, Log: trial.Log}
	first := struct {
		study.Trial
		Threads int                `json:"threads,omitzero"`
		GPU     launch.GPUSettings `json:"gpu,omitzero"`
	}{Trial: trial.Trial}
	if r.admission.slots = r.slots(); r.ownThreads {
		first.Threads = r.admission.threads()
		request.Env = wire.ThreadSettings(first.Threads)
	}
	if trial.lease != nil {
		first.GPU = launch.SettingsFor(trial.lease, r.options.Env)
		request.Env, request.Lease = append(request.Env, first.GPU.Env...), launch.WireLease(trial.lease)
	}
	request.Line = encode(first)
	return request
}

func (r *run) handle(ctx context.Context, event wire.Event) error {
	switch trial := r.trials[event.Trial]; {
	case event.Load != nil:
		r.admission.observe(*event.Load)
	case event.GPULoad != nil:
		r.pool.Observe(*event.GPULoad)
	case event.Exit != nil:
		return r.end(ctx, trial, *event.Exit)
	default:
		reply, kill := trial.hear(event.Line)
		if reply != "" || kill {
			r.agent.Send(wire.Request{Trial: event.Trial, Line: reply, Kill: kill})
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
	if trial.lease != nil {
		result = trial.returnLease(r.pool, exit, result)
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
