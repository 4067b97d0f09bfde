package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"ebbtide/internal/wire"
)

const (
	// execArgument makes the agent's program set up a trial and become its
	// command. Go can run no code of its own between fork and exec.
	execArgument = "exec-trial"
	// sweepArgument makes it end all its descendants. A zygote whose agent was
	// killed becomes this.
	sweepArgument = "sweep"
)

func becomeTrial(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	return fmt.Errorf("running %s: %w", path, syscall.Exec(path, command, os.Environ()))
}

// spawn starts a child in a session of its own. It bypasses os/exec, as the
// agent reaps all its children in one place.
func spawn(command, settings []string, stdout, stderr, control *os.File, withPayload bool) (pid int, err error) {
	files := []uintptr{os.Stdin.Fd(), stdout.Fd(), stderr.Fd(), control.Fd()}
	if withPayload {
		files = append(files, wire.PayloadFD)
	}
	env := (&exec.Cmd{Env: append(os.Environ(), settings...)}).Environ() // the last of each name
	pid, err = syscall.ForkExec(command[0], command, &syscall.ProcAttr{
		Env: env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("running %s: %w", command[0], err)
	}
	return pid, nil
}

func spareNone(int) bool { return false }

// sweep kills and reaps every child but those spared. Their children then become
// ours, so it goes round until none is left.
func sweep(spare func(pid int) bool) {
	for {
		var killed []int
		for _, pid := range children() {
			if spare(pid) {
				continue
			}
			_ = unix.Kill(-pid, unix.SIGKILL) // its group, if it leads one
			if unix.Kill(pid, unix.SIGKILL) == nil {
				killed = append(killed, pid)
			}
		}
		if len(killed) == 0 {
			return
		}
		for _, pid := range killed {
			for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
				_, err = unix.Wait4(pid, nil, 0, nil)
			}
		}
	}
}

// children asks the kernel about each process in /proc: not every kernel lists
// a process's children, and waitid is far cheaper than reading a stat file.
func children() []int {
	return slices.DeleteFunc(allProcesses(), func(pid int) bool { return !isChild(pid) })
}

func isChild(pid int) bool {
	return unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func describe(status unix.WaitStatus) string {
	switch {
	case status.Signaled() && status.Signal() == unix.SIGKILL:
		return "was killed by SIGKILL, which is also how the system ends a process when memory runs out"
	case status.Signaled():
		return fmt.Sprintf("was killed by %s (%v)", unix.SignalName(status.Signal()), status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	return ""
}
