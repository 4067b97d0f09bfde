package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/golang/mock/gomock"

	"ebbtide/internal/gpuwire"
)

// A library sends its packets, and then hangs up.
type library struct {
	packets [][]gpuwire.Command
	replies []gpuwire.Reply
}

func (l *library) Read(dst []byte) (int, error) {
	if len(l.packets) == 0 {
		return 0, io.EOF
	}
	packet := l.packets[0]
	l.packets = l.packets[1:]
	return copy(dst, gpuwire.Bytes(packet)), nil
}

func (l *library) Write(packet []byte) (int, error) {
	l.replies = append(l.replies, gpuwire.DecodeReply(packet))
	return len(packet), nil
}

func packet(op gpuwire.Op, args ...int) []gpuwire.Command {
	c := gpuwire.Command{Op: op}
	c.Count = copy(c.Args[:], args)
	return []gpuwire.Command{c}
}

func converse(d driver, packets ...[]gpuwire.Command) ([]gpuwire.Reply, error) {
	l := &library{packets: packets}
	err := newServer(d, []byte("0123456789")).serve(l)
	return l.replies, err
}

func newMock(t *testing.T) *MockDriver { return NewMockDriver(gomock.NewController(t)) }

func TestCommandsReachTheDriverInOrderAndHangingUpDestroysTheContext(t *testing.T) {
	d := newMock(t)
	gomock.InOrder(
		d.EXPECT().Open(2), d.EXPECT().Allocate(8).Return(100, nil), d.EXPECT().Upload(104, []byte("3456")),
		d.EXPECT().Launch(0, [3]int{}, []int{100, 7}), d.EXPECT().Free(100), d.EXPECT().Close(),
	)
	replies, err := converse(d, packet(gpuwire.Open, gpuwire.Version, 2), packet(gpuwire.Allocate, 8),
		slices.Concat(packet(gpuwire.Upload, 104, 3, 4), packet(gpuwire.Launch, 100, 7), packet(gpuwire.FreeAll), packet(gpuwire.FreeAll)))
	if want := []gpuwire.Reply{{}, {Value: 100}, {}}; err != nil || !slices.Equal(replies, want) {
		t.Errorf("the replies are %+v (%v)", replies, err)
	}
}

func TestAFullCardStopsThePacketButNotTheServer(t *testing.T) {
	d := newMock(t)
	gomock.InOrder(d.EXPECT().Allocate(8).Return(0, errCardFull), d.EXPECT().Room().Return(5, nil))
	replies, err := converse(d, slices.Concat(packet(gpuwire.Allocate, 8), packet(gpuwire.Launch)), packet(gpuwire.Room))
	if err != nil || len(replies) != 2 || replies[0].Status != gpuwire.OutOfMemory || replies[1].Value != 5 {
		t.Errorf("the replies are %+v (%v)", replies, err)
	}
}

func TestAnyOtherFailureIsReportedAndEndsTheServer(t *testing.T) {
	for message, failing := range map[string][]gpuwire.Command{
		"cuMemFree failed":   packet(gpuwire.FreeAll),
		"lies in no buffer":  packet(gpuwire.Download, 104, 0, 5),
		"different releases": packet(gpuwire.Open, gpuwire.Version+1),
	} {
		d := newMock(t)
		d.EXPECT().Allocate(8).Return(100, nil)
		d.EXPECT().Free(100).Return(errors.New("cuMemFree failed")).MaxTimes(1)
		replies, err := converse(d, packet(gpuwire.Allocate, 8), failing, packet(gpuwire.Room))
		if err == nil || len(replies) != 2 || replies[1].Status != gpuwire.Failed || !strings.Contains(replies[1].Message, message) {
			t.Errorf("%s: the replies are %+v (%v)", message, replies, err)
		}
	}
}
