package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"ebbtide/internal/strictjson"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/space"
	"ebbtide/scheduler/study"
)

// A message is one line from a trial.
type message struct {
	Declare json.RawMessage `json:"declare"`
	Report  *study.Number   `json:"report"`
	Finish  *struct {
		Value *study.Number `json:"value"`
		Error string        `json:"error"`
	} `json:"finish"`
}

// A conversation is what one running trial has said.
type conversation struct {
	study.Trial
	study   *study.Study
	outcome *study.Result
}

// hear acts on a line, and returns the reply if it needs one.
func (c *conversation) hear(line string) (reply string) {
	var m message
	err := strictjson.Decode([]byte(line), &m)
	switch {
	case err != nil:
		c.conclude(study.Result{Error: fmt.Sprintf("the trial sent %.200q: %v", line, err)})
		return refusal(err) // it may be waiting for an answer
	case m.Declare != nil:
		return c.declare(m.Declare)
	case m.Report != nil:
		if err := c.study.Report(c.Number, float64(*m.Report)); err != nil {
			c.conclude(study.Result{Error: err.Error()})
		}
	case m.Finish != nil:
		c.conclude(study.Result{Value: m.Finish.Value, Error: m.Finish.Error})
	}
	return ""
}

func (c *conversation) conclude(result study.Result) { c.outcome = cmp.Or(c.outcome, &result) }

func (c *conversation) declare(text []byte) (reply string) {
	var param space.Param
	if err := json.Unmarshal(text, &param); err != nil {
		return refusal(err)
	}
	value, err := c.study.Declare(c.Number, param)
	if err != nil {
		return refusal(err)
	}
	return encode(map[string]space.Value{"value": value})
}

// result is what the trial said when it finished, or else what its exit shows.
func (c *conversation) result(exit wire.Exit, mustFinish bool) study.Result {
	var result study.Result
	switch {
	case c.outcome != nil:
		result = *c.outcome
	case exit.Failure != "" || mustFinish:
		result.Error = logTail(c.Log) + "the trial's process " + cmp.Or(exit.Failure, "exited before its function returned")
	}
	result.PeakMemory, result.Seconds = exit.PeakMemory, exit.Seconds
	return result
}

// interrupted keeps the result of a trial that was killed after it had finished.
func (c *conversation) interrupted() study.Result {
	return *cmp.Or(c.outcome, &study.Result{State: study.Interrupted})
}

func refusal(err error) string { return encode(map[string]string{"error": err.Error()}) }

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return refusal(err)
	}
	return string(text)
}

// logTail returns a log's last lines, where a crash leaves its traceback.
func logTail(path string) string {
	const mostBytes, mostLines, widest = 64 << 10, 60, 300
	log, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer log.Close()
	_, _ = log.Seek(-mostBytes, io.SeekEnd) // fails for a shorter log, which is read whole
	text, _ := io.ReadAll(io.LimitReader(log, mostBytes))
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(text), "?"), func(r rune) bool { return r == '\n' })
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-mostLines):] {
		fmt.Fprintf(&tail, "%.*s\n", widest, line)
	}
	return tail.String()
}
