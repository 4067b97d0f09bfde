package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"ebbtide/tests/fakegpu"
)

const mebibyte = 1 << 20

// self is this program, which also serves as the commands that the tests run.
var self, _ = os.Executable()

func TestMain(m *testing.M) {
	if len(os.Args) < 2 {
		goleak.VerifyTestMain(m)
	}
	switch os.Args[1] {
	case "listen":
		listen()
	case "hoard":
		size, _ := strconv.Atoi(os.Args[2])
		_, _ = unix.Mmap(-1, 0, size*mebibyte, unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
		fmt.Println("hoarded")
		bufio.NewScanner(os.Stdin).Scan()
	case "segment":
		id, _ := unix.SysvShmGet(unix.IPC_PRIVATE, mebibyte, unix.IPC_CREAT|0o600)
		fmt.Println("segment", id)
	default:
		goleak.VerifyTestMain(m)
	}
}

// listen prints each signal and each line that it gets.
func listen() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2)
	go func() {
		for received := range signals {
			fmt.Printf("<%s>\n", unix.SignalName(received.(syscall.Signal)))
		}
	}()
	fmt.Println("listening as", os.Getpid())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Printf("<%s>\n", lines.Text())
	}
}

// A transcript gathers a process's output while it runs.
type transcript struct {
	lock sync.Mutex
	text string
	read int
}

func (o *transcript) Write(data []byte) (int, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.text += string(data)
	return len(data), nil
}

func (o *transcript) String() string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.text
}

// await waits for a match after the previous one, and returns its last group.
func (o *transcript) await(t *testing.T, pattern string) (group string) {
	t.Helper()
	expression := regexp.MustCompile(pattern)
	eventually(t, func() bool {
		rest := o.String()[o.read:]
		at := expression.FindStringSubmatchIndex(rest)
		if at != nil {
			group, o.read = rest[at[len(at)-2]:at[len(at)-1]], o.read+at[1]
		}
		return at != nil
	}, "no %q in\n%s", pattern, o)
	return group
}

func (o *transcript) awaitNumber(t *testing.T, pattern string) int {
	t.Helper()
	number, _ := strconv.Atoi(o.await(t, pattern))
	return number
}

func eventually(t *testing.T, condition func() bool, format string, args ...any) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf(format, args...)
		}
	}
}

// A job is a program in a session of its own, whose input stays open until finish.
type job struct {
	*exec.Cmd
	input          *os.File
	stdout, stderr transcript
}

func start(t *testing.T, env []string, command ...string) *job {
	t.Helper()
	j := &job{Cmd: exec.Command(command[0], command[1:]...)}
	theirs, input, _ := os.Pipe()
	defer theirs.Close()
	j.Stdin, j.input, j.Stdout, j.Stderr, j.Dir = theirs, input, &j.stdout, &j.stderr, t.TempDir()
	j.Env = append([]string{"PATH=" + os.Getenv("PATH"), "AGENT=" + fakegpu.Agent(t), "SELF=" + self}, env...)
	j.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = j.Process.Kill()
		_ = input.Close()
	})
	return j
}

func startRun(t *testing.T, env []string, args ...string) *job {
	t.Helper()
	return start(t, env, append([]string{fakegpu.Agent(t), "run"}, args...)...)
}

// wait returns how the job ended, such as "exit status 3" or "signal: terminated".
func (j *job) wait() string {
	defer time.AfterFunc(time.Minute, func() { _ = j.Process.Kill() }).Stop()
	j.WaitDelay = 10 * time.Second
	_ = j.Wait()
	return j.ProcessState.String()
}

func (j *job) finish() string {
	_ = j.input.Close()
	return j.wait()
}

// state is the letter that ps shows, or "" for a process that has ended.
func state(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) == 0 || fields[0] == "Z" {
		return ""
	}
	return fields[0]
}

// sharedPath names a file in /dev/shm that is removed when the test ends.
func sharedPath(t *testing.T, name string) string {
	path := filepath.Join("/dev/shm", fmt.Sprintf("ebbtide-test-%d-%s", os.Getpid(), name))
	t.Cleanup(func() { _ = os.RemoveAll(path) })
	return path
}

func expect(t *testing.T, text fmt.Stringer, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text.String()) {
			t.Errorf("no %q in\n%s", pattern, text)
		}
	}
}
