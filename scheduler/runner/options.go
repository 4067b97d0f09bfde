package runner

import (
	"context"

	"ebbtide/internal/helper"
	"ebbtide/internal/invalid"
	"ebbtide/internal/strictjson"
	"ebbtide/internal/units"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/study"
)

const (
	mostWorkers = 4096
	// A smaller limit is a number that was meant in other units.
	leastMemoryLimit = 1 << 20
)

// Options say what a trial is, and how many run at once.
type Options struct {
	// Command is a program and its arguments. No shell reads it.
	Command []string `json:"command"`
	// Workers is the number of trials at a time. Zero adds trials while the usable
	// cores and their measured memory leave room.
	Workers int `json:"workers"`
	// MemoryLimit, in bytes, and TrialTimeout, in seconds, end a trial with all
	// its descendants. Zero sets no limit.
	MemoryLimit  int64   `json:"-"`
	TrialTimeout float64 `json:"trial_timeout"`
	// Env is the trials' environment, as "KEY=value"; nil means this process's.
	// Unless it sets a number of threads, the cores are divided among the workers.
	Env []string `json:"env"`
	// Agent is the path of ebbtide-agent. Without it, the program is sought in
	// the directory EBBTIDE_BIN, in Beside, beside this executable, and in PATH.
	Agent  string `json:"agent"`
	Beside string `json:"-"`

	// Began, if set, is called before a trial's process starts, and Ended once its
	// result is recorded. The run waits for them, and ends with their error.
	Began func(context.Context, study.Trial) error  `json:"-"`
	Ended func(context.Context, study.Record) error `json:"-"`

	// Zygote is for the Python package; other modules cannot name its type.
	Zygote *wire.Zygote `json:"-"`
}

// UnmarshalJSON refuses unknown keys and bad values, and reads memory_limit as
// bytes or as text such as "2GB".
func (o *Options) UnmarshalJSON(text []byte) error {
	type plain Options
	fields := struct {
		*plain
		MemoryLimit units.Size `json:"memory_limit"`
	}{plain: (*plain)(o)}
	if err := strictjson.Decode(text, &fields, "trial_timeout"); err != nil {
		return err
	}
	o.MemoryLimit = int64(fields.MemoryLimit)
	return o.validate()
}

func (o Options) validate() error {
	switch {
	case len(o.Command) == 0:
		return invalid.Errorf("command is empty; it must name the program that runs a trial")
	case o.Workers < 0 || o.Workers > mostWorkers:
		return invalid.Errorf("workers is %d; it must be from 1 to %d", o.Workers, mostWorkers)
	case o.MemoryLimit != 0 && o.MemoryLimit < leastMemoryLimit:
		return invalid.Errorf(`memory_limit is %d bytes, which no trial fits in; give a unit, as in "2GB"`, o.MemoryLimit)
	case !(o.TrialTimeout >= 0 && o.TrialTimeout < 1e18):
		return invalid.Errorf("trial_timeout is %v; it must be seconds above zero", o.TrialTimeout)
	}
	return nil
}

func (o Options) agentSearch() helper.Search {
	return helper.Search{Path: o.Agent, Beside: o.Beside, Env: o.Env}
}
