package fakegpu

import (
	"os/exec"
	"strings"
	"testing"
)

func hold(m *Machine, bytes string) (string, error) {
	command := exec.Command(m.HoldProgram, bytes, "true")
	command.Env = m.Env
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestProcessesShareACardAndAKilledOneGivesItsMemoryBack(t *testing.T) {
	m := New(t, Config{Cards: []Card{{1000}}, ContextBytes: 100})
	kill := m.Hold("0", 600)
	if status := m.Status(); status.Bytes != 700 || status.Buffers != 600 || status.Contexts != 1 {
		t.Errorf("the ledger is %+v", status)
	}
	if output, _ := hold(m, "201"); !strings.Contains(output, "CUDA_ERROR_OUT_OF_MEMORY") {
		t.Errorf("one byte too many gave %q", output)
	}
	kill()
	if output, err := hold(m, "900"); err != nil || m.Status().Bytes != 0 {
		t.Errorf("after the kill: %v, %s, %+v", err, output, m.Status())
	}
}

func TestAFaultHitsTheChosenCallOnce(t *testing.T) {
	m := New(t, Config{Cards: []Card{{1000}}})
	m.Inject(Fault{Call: "cu", Nth: 3, Action: "crash"})
	_, first := hold(m, "1")
	status := m.Status()
	if _, second := hold(m, "1"); first == nil || second != nil || status.ContextsMade != 1 || status.Allocations != 0 || status.FaultsFired != 1 {
		t.Errorf("first %v, second %v, ledger %+v", first, second, status)
	}
}
