package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strings"

	"ebbtide/internal/helper"
	"ebbtide/internal/invalid"
	"ebbtide/internal/strictjson"
	"ebbtide/internal/units"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/study"
)

const (
	mostWorkers = 4096
	mostGPUs    = 1024
	// A smaller limit is a number that was meant in other units.
	leastMemoryLimit = 1 << 20
)

const (
	// NoGPU is the Options.GPUs that hides every GPU from the trials.
	NoGPU = -1
	// MeasuredGPUMemory is the Options.GPUMemory that packs trials by their measured peaks.
	MeasuredGPUMemory = -1
)

// Options say what a trial is, and how many run at once.
type Options struct {
	// Command is a program and its arguments. No shell reads it.
	Command []string `json:"command"`
	// Workers is the number of trials at a time. Zero adds trials while the usable
	// cores and their measured memory leave room.
	Workers int `json:"workers"`
	// MaxWorkers bounds that automatic number, and CPUs is how many cores it allows
	// for each trial. Zero leaves either open.
	MaxWorkers int     `json:"max_workers"`
	CPUs       float64 `json:"cpus"`
	// GPUs is how many GPUs a trial gets, or what fraction of one. Zero gives it one
	// if there is any, shared by measured peak.
	GPUs float64 `json:"-"`
	// GPUMemory is a trial's bytes on each of its GPUs. With zero, a whole number of
	// GPUs are the trial's alone.
	GPUMemory int64 `json:"-"`
	// MemoryLimit, in bytes, and TrialTimeout, in seconds, end a trial with all
	// its descendants. Zero sets no limit.
	MemoryLimit  int64   `json:"-"`
	TrialTimeout float64 `json:"trial_timeout"`
	// Env is the trials' environment, as "KEY=value"; nil means this process's.
	// Unless it sets a number of threads, the cores are divided among the workers.
	// Its CUDA_VISIBLE_DEVICES says which GPUs may be leased.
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

// UnmarshalJSON refuses unknown keys and bad values, and reads memory_limit and
// gpu_memory as bytes or as text such as "2GB". gpus and gpu_memory may be "auto",
// and a gpus of 0 is NoGPU.
func (o *Options) UnmarshalJSON(text []byte) error {
	type plain Options
	fields := struct {
		*plain
		MemoryLimit units.Size      `json:"memory_limit"`
		GPUs        any             `json:"gpus"`
		GPUMemory   json.RawMessage `json:"gpu_memory"`
	}{plain: (*plain)(o)}
	if err := strictjson.Decode(text, &fields, "trial_timeout", "max_workers", "cpus"); err != nil {
		return err
	}
	o.MemoryLimit = int64(fields.MemoryLimit)
	if err := cmp.Or(o.readGPUs(fields.GPUs), o.readGPUMemory(fields.GPUMemory)); err != nil {
		return err
	}
	return o.validate()
}

func (o *Options) readGPUs(value any) error {
	word, _ := value.(string)
	switch number, isNumber := value.(float64); {
	case value == nil || strings.EqualFold(word, "auto"):
		o.GPUs = 0
	case isNumber && number >= 0:
		o.GPUs = cmp.Or(number, NoGPU)
	default:
		return badGPUs(value)
	}
	return nil
}

func (o *Options) readGPUMemory(text json.RawMessage) error {
	var size units.Size
	if strings.EqualFold(string(text), `"auto"`) {
		size = MeasuredGPUMemory
	} else if text != nil {
		if err := size.UnmarshalJSON(text); err != nil {
			return invalid.Errorf(`gpu_memory: %v, or "auto"`, err)
		}
	}
	o.GPUMemory = int64(size)
	return nil
}

func badGPUs(value any) error {
	if text, err := json.Marshal(value); err == nil {
		value = string(text)
	}
	return invalid.Errorf(`gpus is %v; use "auto", a whole number of GPUs, or a fraction of one such as 0.25; `+
		"CUDA_VISIBLE_DEVICES chooses among the cards", value)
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
	case o.MaxWorkers < 0:
		return invalid.Errorf("max_workers is %d; it must be above zero", o.MaxWorkers)
	case !(o.CPUs >= 0):
		return invalid.Errorf("cpus is %v; it must be above zero", o.CPUs)
	}
	return o.validateGPUs()
}

func (o Options) validateGPUs() error {
	fraction, count := o.GPUs > 0 && o.GPUs < 1, o.GPUs >= NoGPU && o.GPUs <= mostGPUs && o.GPUs == math.Trunc(o.GPUs)
	switch {
	case !fraction && !count:
		return badGPUs(o.GPUs)
	case o.GPUMemory != 0 && o.GPUs == NoGPU:
		return invalid.Errorf("gpu_memory is given, but gpus is 0; leave out one of them")
	case o.GPUMemory != 0 && fraction:
		return invalid.Errorf("gpu_memory and a gpus of %v both give a trial's share; leave out one of them", o.GPUs)
	case o.GPUMemory != 0 && o.GPUMemory != MeasuredGPUMemory && o.GPUMemory < leastMemoryLimit:
		return invalid.Errorf(`gpu_memory is %d bytes, which no trial fits in; give a unit, as in "2GB"`, o.GPUMemory)
	}
	return nil
}

func (o Options) agentSearch() helper.Search {
	return helper.Search{Path: o.Agent, Beside: o.Beside, Env: o.Env}
}
