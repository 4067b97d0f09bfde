package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ebbtide/tests/fakegpu"
)

// diagnosis is the JSON as a user's script would read it.
type diagnosis struct {
	Version int
	Shared  []struct {
		Kind, Name string
		Bytes      int64
		PIDs       []int
	}
	Driver   string
	GPUError string `json:"gpu_error"`
	GPUs     []struct {
		Holders []struct {
			PID                     int
			GPUBytes                int64 `json:"gpu_bytes"`
			Visible, Orphaned, Idle bool
		}
	}
	Advice []struct {
		Topic    string
		Commands []string
	}
}

func diagnose(t *testing.T, env []string) (d diagnosis) {
	t.Helper()
	j := start(t, env, fakegpu.Agent(t), "doctor", "--json")
	if ended := j.finish(); ended != "exit status 0" || json.Unmarshal([]byte(j.stdout.String()), &d) != nil || d.Version != 1 {
		t.Fatalf("%s:\n%s%s", ended, &j.stdout, &j.stderr)
	}
	return d
}

func (d diagnosis) commands(topic string) (commands []string) {
	for _, advice := range d.Advice {
		if advice.Topic == topic {
			commands = append(commands, advice.Commands...)
		}
	}
	return commands
}

func TestTheDoctorFindsEachKindOfSharedMemoryAndItsHolder(t *testing.T) {
	data := make([]byte, 2*mebibyte)
	fill := func(file *os.File, err error) *os.File {
		if err == nil {
			_, err = file.Write(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	closed, deleted, mapped := sharedPath(t, "closed"), sharedPath(t, "deleted"), sharedPath(t, "mapped")
	_ = fill(os.Create(closed)).Close()
	fill(os.Create(deleted))
	file := fill(os.Create(mapped))
	pages, _ := unix.Mmap(int(file.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	defer unix.Munmap(pages) //nolint:errcheck // tidying up
	_, _, _ = file.Close(), os.Remove(mapped), os.Remove(deleted)
	label := filepath.Base(closed)
	fd, err := unix.MemfdCreate(label, unix.MFD_CLOEXEC)
	fill(os.NewFile(uintptr(fd), label), err)
	id, _ := unix.SysvShmGet(unix.IPC_PRIVATE, len(data), unix.IPC_CREAT|0o600)
	segment, _ := unix.SysvShmAttach(id, 0, 0)
	defer unix.SysvShmDetach(segment) //nolint:errcheck // tidying up
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	copy(segment, data)

	var found []string
	d := diagnose(t, nil)
	for _, piece := range d.Shared {
		found = append(found, fmt.Sprint(piece.Kind, " ", piece.Name, " ", piece.Bytes/mebibyte, slices.Contains(piece.PIDs, os.Getpid())))
	}
	for _, want := range []string{
		"file " + closed + " 2 false", "deleted " + deleted + " 2 true", "deleted " + mapped + " 2 true",
		"memfd " + label + " 2 true", fmt.Sprint("sysv ", id, " 2 true"),
	} {
		if !slices.Contains(found, want) {
			t.Errorf("no %q in %q", want, found)
		}
	}
	if _, err := os.Stat(closed); err != nil {
		t.Error(err)
	}
}

func TestTheDoctorTellsOrphanedIdleAndWorkingHoldersOfAGPU(t *testing.T) {
	t.Parallel()
	machine := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{1 << 30}}})
	odd := filepath.Join(t.TempDir(), "a'\x1b[2J\n)b")
	_ = os.Symlink(machine.HoldProgram, odd)
	parent := start(t, machine.Env, "sh", "-c", `exec 3<&0; "$0" 300000000 <&3 & echo orphan $!`, odd)
	orphan := parent.stdout.awaitNumber(t, `orphan (\d+)\n`)
	expectHeld := func(j *job) {
		eventually(t, func() bool { return strings.Contains(j.stdout.String(), "held") }, "nothing is held")
	}
	expectHeld(parent)
	_, _ = parent.Process.Wait()
	machine.Hold("0", 200000000)
	// This one works, reading an endless input.
	zeros, _ := os.Open("/dev/zero")
	defer zeros.Close()
	working := exec.Command(machine.HoldProgram, "100000000")
	working.Env, working.Stdin = machine.Env, zeros
	if err := working.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return len(machine.Status().Holders) == 3 }, "the third holder did not start")
	text := start(t, machine.Env, fakegpu.Agent(t), "doctor")
	d := diagnose(t, append(machine.Env, "CUDA_VISIBLE_DEVICES="))
	_, _ = working.Process.Kill(), working.Wait()

	var got []string
	for _, h := range d.GPUs[0].Holders {
		got = append(got, fmt.Sprint(h.GPUBytes/1e8, " orphaned=", h.Orphaned, " idle=", h.Idle))
	}
	if want := []string{"3 orphaned=true idle=true", "2 orphaned=false idle=true", "1 orphaned=false idle=false"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if commands := d.commands("orphaned_gpu_holder"); !slices.Equal(commands, []string{fmt.Sprint("kill ", orphan)}) || state(orphan) == "" {
		t.Errorf("the advice is %q, and the orphan's state %q", commands, state(orphan))
	}
	if text.finish(); strings.Contains(text.stdout.String(), "\x1b") {
		t.Errorf("a name reached the terminal raw: %q", text.stdout.String())
	}
	expect(t, &text.stdout, "NVIDIA driver: ", `\[orphaned\] \[idle\] "`, `"a'\\x1b\[2J\\n\)b" \(pid`)
}

func TestTheDoctorCopesWithAContainerAndWithADriverThatCrashes(t *testing.T) {
	t.Parallel()
	machine := fakegpu.New(t, fakegpu.Config{Cards: []fakegpu.Card{{1 << 30}}, Figures: "host_pids"})
	machine.Hold("0", mebibyte)
	if h := diagnose(t, machine.Env).GPUs[0].Holders; len(h) != 1 || h[0].Visible || h[0].Orphaned || h[0].Idle {
		t.Errorf("a host's process is shown as %+v", h)
	}
	machine.Inject(fakegpu.Fault{Call: "nvmlDeviceGetComputeRunningProcesses", Action: "crash"})
	if d := diagnose(t, machine.Env); d.GPUError == "" {
		t.Error("the crash went unreported")
	}
}
