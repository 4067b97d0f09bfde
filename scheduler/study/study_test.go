package study_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ebbtide/scheduler/space"
	"ebbtide/scheduler/study"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, options study.Options) *study.Study {
	t.Helper()
	s, err := study.Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// A script is a training function as a state machine: given the values so far,
// it returns the next declaration, or none.
type script func(values []space.Value) *space.Param

func continuous(values []space.Value) *space.Param {
	return map[int]*space.Param{0: new(space.Choice("kind", "a", "b")), 1: new(space.Float("x", -1, 1))}[len(values)]
}

// branching has 2 + 4 + 8 + 16 configurations, and says so only by its control flow.
func branching(values []space.Value) *space.Param {
	switch {
	case len(values) == 0:
		return new(space.Int("layers", 1, 4))
	case len(values) <= int(values[0].Float()):
		return new(space.Choice(fmt.Sprint("units", len(values)), 8, 16))
	}
	return nil
}

// drive runs a study with the steps of up to `workers` trials interleaved at random.
func drive(t *testing.T, s *study.Study, workers int, train script) []string {
	t.Helper()
	type running struct {
		study.Trial
		values []space.Value
	}
	var trials []*running
	random := rand.New(rand.NewPCG(uint64(workers), 0))
	for {
		if len(trials) < workers {
			trial, err := s.AskReproducibly()
			if errors.Is(err, study.ErrDone) {
				return summary(s.Snapshot())
			} else if !errors.Is(err, study.ErrPending) {
				must(t, err)
				trials = append(trials, &running{Trial: trial})
				continue
			}
		}
		at := random.IntN(len(trials))
		trial := trials[at]
		if param := train(trial.values); param != nil {
			value, err := s.Declare(trial.Number, *param)
			must(t, err)
			trial.values = append(trial.values, value)
			continue
		}
		loss := math.Sin(float64(trial.ConfigID))
		if trial.Number%5 == 4 {
			loss = math.NaN()
		}
		must(t, s.Report(trial.Number, loss))
		must(t, s.Tell(trial.Number, study.Result{}))
		trials = slices.Delete(trials, at, at+1)
	}
}

func summary(snapshot study.Snapshot) (lines []string) {
	for _, r := range snapshot.Trials {
		lines = append(lines, fmt.Sprint(r.Number, r.ConfigID, r.EndEpoch, r.Seed, r.State, r.Params, r.History))
	}
	return lines
}

func TestASeedGivesOneStudyHoweverTrialsInterleave(t *testing.T) {
	for name, train := range map[string]script{"continuous": continuous, "branching": branching} {
		var previous []string
		for seed := range int64(6) {
			options := study.Options{MaxEpochs: 9, Iterations: 2, Sampler: "random", Seed: &seed}
			alone := drive(t, open(t, options), 1, train)
			for _, workers := range []int{4, 25} {
				if together := drive(t, open(t, options), workers, train); !slices.Equal(alone, together) {
					t.Fatalf("%s, seed %d, %d workers:\n%v\nwant\n%v", name, seed, workers, together, alone)
				}
			}
			if slices.Equal(alone, previous) {
				t.Errorf("%s: seeds %d and %d gave one study", name, seed-1, seed)
			}
			previous = alone
		}
	}
}

func TestAFiniteSpaceIsCoveredExactlyOnce(t *testing.T) {
	for _, sampler := range []string{"random", "GRID", "auto"} {
		for _, workers := range []int{1, 7} {
			s := open(t, study.Options{MaxEpochs: 1, Scheduler: "none", Sampler: sampler})
			drive(t, s, workers, branching)
			distinct := map[string]bool{}
			for _, record := range s.Snapshot().Trials {
				distinct[fmt.Sprint(record.Params)] = true
			}
			if ran := len(s.Snapshot().Trials); ran != 30 || len(distinct) != 30 {
				t.Errorf("%s with %d workers: %d trials, %d distinct, want 30", sampler, workers, ran, len(distinct))
			}
		}
	}
}

func TestAStudyCutAfterAnyEventResumesToTheSameEnd(t *testing.T) {
	for _, sampler := range []string{"random", "grid"} {
		options := study.Options{MaxEpochs: 4, Factor: 2, Sampler: sampler, Seed: new(int64(3)), Directory: t.TempDir()}
		whole := open(t, options)
		want := drive(t, whole, 1, branching)
		journal, err := os.ReadFile(filepath.Join(options.Directory, "ebbtide.jsonl"))
		must(t, err)
		kept := 0
		for line := range bytes.Lines(journal) {
			options.Directory = t.TempDir()
			must(t, os.WriteFile(filepath.Join(options.Directory, "ebbtide.jsonl"), journal[:kept+len(line)/2], 0o600))
			if got := drive(t, open(t, options), 1, branching); !slices.Equal(got, want) {
				t.Fatalf("%s, cut in %s:\n%v\nwant\n%v", sampler, line, got, want)
			}
			kept += len(line)
		}
	}
}

func TestFailuresDoNotKeepABracketFromItsLastRung(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 27, Seed: new(int64(0))})
	drive(t, s, 3, continuous)
	last := 0
	for _, record := range s.Snapshot().Trials {
		if (record.State == study.Failed) != (record.Number%5 == 4) {
			t.Errorf("trial %d is %s", record.Number, record.State)
		}
		if record.EndEpoch == 27 {
			last++
		}
	}
	if last != 1+1+2+4 {
		t.Errorf("%d trials reached 27 epochs, want 8", last)
	}
}

func TestTrialsAskedForTogetherStillDiffer(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 1, Scheduler: "none", Sampler: "grid"})
	var trials []study.Trial
	for range 3 {
		trial, err := s.Ask()
		must(t, err)
		trials = append(trials, trial)
	}
	for i, trial := range trials {
		if value, err := s.Declare(trial.Number, space.Int("n", 0, 2)); err != nil || value != space.Of(i) {
			t.Errorf("trial %d got %v (%v)", i, value, err)
		}
	}
}

func TestAChangedStudyIsRefusedByName(t *testing.T) {
	options := study.Options{MaxEpochs: 9, MaxTrials: 2, Directory: t.TempDir()}
	first := open(t, options)
	drive(t, first, 1, continuous)
	must(t, first.Close())

	changed := options
	changed.MaxEpochs = 10
	if _, err := study.Open(changed); !errors.Is(err, study.ErrInvalid) || !strings.Contains(err.Error(), "max_epochs was 9 and is now 10") {
		t.Errorf("a changed max_epochs gave %v", err)
	}
	options.MaxTrials = 3
	s := open(t, options)
	trial, err := s.Ask()
	must(t, err)
	_, err = s.Declare(trial.Number, space.Float("x", -2, 1))
	if _, next := s.Ask(); err == nil || !errors.Is(next, err) || !strings.Contains(err.Error(), `"x" was (float from -1.0 to 1.0)`) {
		t.Errorf("a changed range gave %v, and then %v", err, next)
	}
}
