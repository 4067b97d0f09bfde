package runner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ebbtide/internal/cards"
	"ebbtide/internal/invalid"
	"ebbtide/internal/units"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/internal/lease"
	"ebbtide/scheduler/study"
)

// gpuOutOfMemory matches how the driver, its libraries and the frameworks say so.
var gpuOutOfMemory = regexp.MustCompile(`CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CU[A-Z]+_STATUS_ALLOC_FAILED` +
	`|CUDA out of memory|CUDA error: out of memory` + // PyTorch
	`|ResourceExhaustedError[\s\S]*(GPU|failed to allocate memory)|Dst tensor is not initialized` + // TensorFlow
	`|Out of memory while trying to allocate` + // XLA, under JAX and TensorFlow
	`|cupy\.cuda\.memory\.OutOfMemoryError`)

// findCards returns the cards to share out, which may be none.
func findCards(ctx context.Context, o Options) ([]wire.Card, error) {
	if o.GPUs == NoGPU {
		return nil, nil
	}
	found, err := cards.List(ctx, o.agentSearch())
	if err != nil && o.GPUs == 0 {
		return nil, ctx.Err() // a broken driver must not stop a search that may not need it
	} else if err != nil {
		return nil, fmt.Errorf("gpus is %v, but %w", o.GPUs, err)
	}
	request := o.leaseRequest()
	// A process can use only one MIG instance.
	found = slices.DeleteFunc(found, func(c wire.Card) bool { return c.Memory == 0 || c.MIG && request.Cards > 1 })
	switch {
	case len(found) == 0 && o.GPUs == 0:
		return nil, nil
	case len(found) < request.Cards:
		return nil, invalid.Errorf(`gpus is %v, but the GPUs that a trial could have number %d; check the NVIDIA driver and `+
			`CUDA_VISIBLE_DEVICES, or pass gpus="auto" to use a GPU only if there is one`, o.GPUs, len(found))
	}
	found = slices.DeleteFunc(found, func(c wire.Card) bool { return c.Memory < request.Bytes })
	if len(found) < request.Cards {
		return nil, invalid.Errorf("gpu_memory is %s, and too few of the visible GPUs are that large", units.Bytes(request.Bytes))
	}
	return found, nil
}

func (o Options) leaseRequest() lease.Request {
	request := lease.Request{Cards: max(1, int(o.GPUs)), Bytes: max(0, o.GPUMemory)}
	if o.GPUs > 0 && o.GPUs < 1 {
		request.Fraction = o.GPUs
	}
	request.Measured = o.GPUMemory == MeasuredGPUMemory || o.GPUs == 0 && o.GPUMemory == 0
	return request
}

func wireLease(l *lease.Lease) (w wire.Lease) {
	for _, card := range l.Cards() {
		w.Cards = append(w.Cards, card.UUID)
	}
	if l.Capped {
		w.Limit = l.Bytes
	}
	return w
}

// returnLease follows the trial's exit. One that ran out of GPU memory becomes
// interrupted if there is more room to run it in, and else out of memory.
func (c *conversation) returnLease(pool *lease.Pool, exit wire.Exit, result study.Result) study.Result {
	var cause, traceback string
	switch {
	case exit.Killed == wire.OverGPUShare && c.outcome == nil:
		cause = fmt.Sprintf("passed its share of the GPU (%s of %s)", units.Bytes(exit.PeakGPU), units.Bytes(c.lease.Bytes))
	case result.State == "" && !result.Fatal && !result.Skipped && gpuOutOfMemory.MatchString(result.Error):
		cause, traceback = "ran out of GPU memory "+describeRoom(c.lease), strings.TrimSpace(result.Error)+"\n"
	default:
		pool.Release(c.lease, exit.PeakGPU)
		return result
	}
	ending := c.killed(study.OutOfMemory, "%s", cause)
	if pool.Exhausted(c.lease, exit.PeakGPU) {
		ending = c.killed(study.Interrupted, "%s, and runs again in more room,", cause)
	}
	result.State, result.Error = ending.State, traceback+ending.Error
	return result
}

// describeRoom completes "ran out of GPU memory".
func describeRoom(l *lease.Lease) string {
	card := l.Cards()[0]
	switch {
	case l.Capped:
		return "in its share of " + units.Bytes(l.Bytes)
	case card.Used > card.Memory/10:
		return fmt.Sprintf("on a card of %s (other programs hold %s)", units.Bytes(card.Memory), units.Bytes(card.Used))
	}
	return "on a card of " + units.Bytes(card.Memory)
}
