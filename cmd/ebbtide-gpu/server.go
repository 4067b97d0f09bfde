package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"ebbtide/internal/gpuwire"
)

// A server carries out the library's commands.
type server struct {
	driver  driver
	staging []byte
	open    bool
	buffers map[int]int // sizes, by address
}

func newServer(d driver, staging []byte) *server {
	return &server{driver: d, staging: staging, buffers: map[int]int{}}
}

// serve returns when the library hangs up, or after a failure: most of those spoil a context for good.
func (s *server) serve(library io.ReadWriter) error {
	var commands [gpuwire.MostCommands]gpuwire.Command
	for {
		size, err := library.Read(gpuwire.Bytes(commands[:]))
		if err != nil {
			return s.close()
		}
		reply := s.answer(commands[:size/len(gpuwire.Bytes(commands[:1]))])
		if _, err := library.Write(reply.Encode()); err != nil {
			return s.close()
		}
		if reply.Status == gpuwire.Failed {
			return errors.New(reply.Message)
		}
	}
}

func (s *server) close() error {
	if !s.open {
		return nil
	}
	return s.driver.Close()
}

func (s *server) answer(commands []gpuwire.Command) (reply gpuwire.Reply) {
	for _, command := range commands {
		var err error
		switch reply.Value, err = s.do(command); {
		case errors.Is(err, errCardFull):
			return gpuwire.Reply{Status: gpuwire.OutOfMemory, Message: err.Error()}
		case err != nil:
			return gpuwire.Reply{Status: gpuwire.Failed, Message: err.Error()}
		}
	}
	return reply
}

func (s *server) do(c gpuwire.Command) (value int, err error) {
	switch c.Op {
	case gpuwire.Open:
		if c.Args[0] != gpuwire.Version {
			return 0, errors.New("ebbtide-gpu and the library come from different releases; check EBBTIDE_BIN and PATH")
		}
		err = s.driver.Open(c.Args[1])
		s.open = err == nil
	case gpuwire.Room:
		value, err = s.driver.Room()
	case gpuwire.Allocate:
		if value, err = s.driver.Allocate(c.Args[0]); err == nil {
			s.buffers[value] = c.Args[0]
		}
	case gpuwire.FreeAll:
		err = s.freeAll()
	case gpuwire.Upload, gpuwire.Download:
		err = s.transfer(c.Op, c.Args[0], c.Args[1], c.Args[2])
	case gpuwire.Launch:
		if c.Kernel >= gpuwire.Kernel(len(gpuwire.KernelNames)) || c.Count < 0 || c.Count > len(c.Args) {
			return 0, fmt.Errorf("there is no kernel %d with %d parameters", c.Kernel, c.Count)
		}
		err = s.driver.Launch(int(c.Kernel), c.Grid, c.Args[:c.Count])
	default:
		err = fmt.Errorf("command %d is unknown", c.Op)
	}
	return value, err
}

func (s *server) freeAll() error {
	for _, address := range slices.Sorted(maps.Keys(s.buffers)) {
		if err := s.driver.Free(address); err != nil {
			return err
		}
		delete(s.buffers, address)
	}
	return nil
}

func (s *server) transfer(op gpuwire.Op, address, offset, bytes int) error {
	if offset < 0 || bytes < 0 || bytes > len(s.staging)-offset {
		return fmt.Errorf("a copy of %d bytes at %d lies outside the shared memory", bytes, offset)
	}
	for start, size := range s.buffers {
		if address < start || address-start > size-bytes {
			continue
		}
		if op == gpuwire.Upload {
			return s.driver.Upload(address, s.staging[offset:offset+bytes])
		}
		return s.driver.Download(s.staging[offset:offset+bytes], address)
	}
	return fmt.Errorf("a copy of %d bytes at %#x lies in no buffer", bytes, address)
}
