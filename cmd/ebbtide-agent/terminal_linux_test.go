package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"ebbtide/tests/fakegpu"
)

// A terminal has a real interactive shell on it.
type terminal struct {
	t      *testing.T
	keys   *os.File
	screen transcript
}

const prompt = `ready\$ `

func openTerminal(t *testing.T, command ...string) *terminal {
	t.Helper()
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0)
	number, _ := unix.IoctlGetUint32(int(keys.Fd()), unix.TIOCGPTN)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer tty.Close()
	shell := exec.Command(command[0], command[1:]...)
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "PS1=ready$ ", "TERM=dumb", "HISTFILE=", "AGENT=" + fakegpu.Agent(t), "SELF=" + self}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, keys: keys}
	go io.Copy(&term.screen, keys) //nolint:errcheck // it ends with the shell
	t.Cleanup(func() {
		_ = shell.Process.Kill()
		_ = shell.Wait()
		_ = keys.Close()
	})
	return term
}

func openShell(t *testing.T) *terminal {
	t.Parallel()
	term := openTerminal(t, "bash", "--norc", "--noediting", "-i")
	term.press("", prompt)
	return term
}

// press types, and waits for each pattern in turn.
func (term *terminal) press(keys string, patterns ...string) {
	term.t.Helper()
	_, _ = term.keys.WriteString(keys)
	for _, pattern := range patterns {
		term.screen.await(term.t, pattern)
	}
}

func TestAnInteractiveProgramHasTheTerminalAndJobControl(t *testing.T) {
	term := openShell(t)
	term.press(`"$AGENT" run -- "$SELF" listen` + "\n")
	pid := term.screen.awaitNumber(t, `listening as (\d+)\r`)
	term.press("one\n", "<one>")
	term.press("\x03", "<SIGINT>")
	for range 2 {
		term.press("\x1a", "Stopped", prompt)
		eventually(t, func() bool { return state(pid) == "T" }, "Ctrl-Z did not stop the command")
		term.press("fg\n", `listen\r`)
		term.press("two\n", "<two>")
	}
	// In the background, its read of the terminal stops the job.
	term.press("\x1a", "Stopped", prompt)
	term.press("bg; wait %1; echo waited $?\n", `waited 1\d\d`, prompt)
	term.press("fg\n", `listen\r`)
	term.press("three\n", "<three>")
	term.press("\x04", "RAM .*came back", prompt)
	if count := strings.Count(term.screen.String(), "<SIGINT>"); count != 1 {
		t.Errorf("one Ctrl-C came %d times", count)
	}
}

func TestAProgramThatSuspendsItselfGivesTheTerminalBack(t *testing.T) {
	term := openShell(t)
	term.press(`"$AGENT" run -- sh -c 'kill -TSTP $$; echo resumed $((1+1))'`+"\n", "Stopped", prompt)
	term.press("fg\n", "resumed 2", prompt)
}

func TestCtrlCEndsAScriptsLoop(t *testing.T) {
	term := openShell(t)
	term.press(`bash -c 'for n in 1 2; do "$AGENT" run -- sh -c "echo round $n; exec sleep 600"; done'`+"\n", "round 1")
	term.press("\x03", prompt)
	term.press("echo status $?\n", "status 130")
}

func TestAPagerAfterRunStillReadsTheTerminal(t *testing.T) {
	term := openShell(t)
	term.press(`"$AGENT" run -- yes | { head -1; read key </dev/tty; echo "<$key>"; }`+"\n", "\ny\r")
	term.press("q\n", "<q>", prompt)
	term.press("echo status ${PIPESTATUS[0]}\n", "status 141")
}

func TestAShellRunsUnderRun(t *testing.T) {
	term := openShell(t)
	term.press(`PS1='inner$ ' "$AGENT" run -- bash --norc --noediting -i`+"\n", `-i\r`, `inner\$ `)
	term.press(`"$SELF" listen`+"\n", "listening")
	term.press("\x1a", "Stopped", `inner\$ `)
	term.press("exit; exit 4\n", "stopped jobs", "peak", prompt)
}

func TestAKilledProgramsTerminalModesAreUndone(t *testing.T) {
	term := openShell(t)
	term.press(`"$AGENT" run --memory-limit 20m -- sh -c 'stty raw -echo; exec "$SELF" hoard 40'`+"\n", "--memory-limit \\(", prompt)
	if modes, _ := unix.IoctlGetTermios(int(term.keys.Fd()), unix.TCGETS); modes.Lflag&(unix.ECHO|unix.ICANON) != unix.ECHO|unix.ICANON {
		t.Error("the terminal was left raw")
	}
}

func TestCtrlZIsIgnoredWhereNoShellCouldResume(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, fakegpu.Agent(t), "run", self, "listen") // as under ssh -t or docker run -t
	term.press("", "listening")
	term.press("\x1a", `\^Z`)
	term.press("still here\n", "<still here>")
	term.press("\x04", "peak")
}
