package main

// #include "private.h"
import "C"

import (
	"context"

	"ebbtide/internal/wire"
	"ebbtide/scheduler/runner"
)

func readRun(text *C.char) (options runner.Options, err error) {
	err = readJSON("options", text, &options)
	if options.Env == nil {
		options.Env = hostEnvironment()
	}
	options.Beside = libraryDirectory()
	return options, err
}

func startRun(handle C.ebb_study, text *C.char, zygote *wire.Zygote, notify bool, out *C.ebb_job) error {
	if out == nil {
		return null("job")
	}
	out.id = 0
	options, err := readRun(text)
	if err != nil {
		return err
	}
	var notices *mailbox
	if options.Zygote = zygote; zygote != nil {
		notices = newMailbox()
	}
	if notify {
		notices.subscribe(&options)
	}
	s, err := studies.borrow(handle.id, false)
	if err != nil {
		return err
	}
	out.id = startJob(s.ctx, notices, func(ctx context.Context, _ *job) error {
		defer s.users.Done()
		return runner.Run(ctx, s.value.Study, options)
	})
	return nil
}

//export ebbgo_run
func ebbgo_run(handle C.ebb_study, text *C.char, failure **C.ebb_error) C.ebb_status {
	return studies.call(handle.id, failure, func(ctx context.Context, s openStudy) error {
		options, err := readRun(text)
		if err != nil {
			return err
		}
		return runner.Run(ctx, s.Study, options)
	})
}

//export ebbgo_run_start
func ebbgo_run_start(handle C.ebb_study, text *C.char, out *C.ebb_job, failure **C.ebb_error) C.ebb_status {
	return call(failure, func() error { return startRun(handle, text, nil, false, out) })
}

//export ebbgo_private_run_start
func ebbgo_private_run_start(handle C.ebb_study, text, command *C.char, payload, notify C.int32_t, out *C.ebb_job, failure **C.ebb_error) C.ebb_status {
	return call(failure, func() error {
		zygote := wire.Zygote{Payload: int(payload)}
		if err := readJSON("zygote", command, &zygote.Command); err != nil {
			return err
		}
		return startRun(handle, text, &zygote, notify != 0, out)
	})
}

//export ebbgo_private_check_run
func ebbgo_private_check_run(text *C.char, failure **C.ebb_error) C.ebb_status {
	return call(failure, func() error { return readJSON("options", text, new(runner.Options)) })
}
