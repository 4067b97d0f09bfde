package study_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ebbtide/scheduler/space"
	"ebbtide/scheduler/study"
)

// trainCurves runs trials in which a high rate leads early and a low one wins in the end.
// It returns the best fully trained loss.
func trainCurves(t *testing.T, s *study.Study) float64 {
	t.Helper()
	for {
		trial, err := s.Ask()
		if errors.Is(err, study.ErrDone) {
			return float64(*s.Snapshot().Best.Value)
		}
		must(t, err)
		rate, err := s.Declare(trial.Number, space.Float("rate", 0, 1))
		must(t, err)
		width, err := s.Declare(trial.Number, space.Float("width", 0, 1))
		must(t, err)
		for epoch := trial.StartEpoch; err == nil && epoch < trial.EndEpoch; epoch++ {
			ideal := 0.3 + 0.6/float64(epoch+1)
			err = s.Report(trial.Number, math.Hypot(rate.Float()-ideal, width.Float()-0.6))
		}
		must(t, errors.Join(os.WriteFile(trial.Checkpoint, nil, 0o600), s.Tell(trial.Number, study.Result{})))
	}
}

func TestAutoBeatsRandomUnderEveryScheduler(t *testing.T) {
	for _, scheduler := range []string{"hyperband", "asha", "asha_stopping", "none"} {
		best := map[string]float64{}
		for _, sampler := range []string{"auto", "random"} {
			for seed := range int64(3) {
				options := study.Options{MaxEpochs: 9, Scheduler: scheduler, Sampler: sampler, EpochBudget: 240, Seed: &seed}
				best[sampler] += trainCurves(t, open(t, options)) / 3
			}
		}
		if best["auto"] > best["random"]/2 {
			t.Errorf("%s: the mean best losses are %v", scheduler, best)
		}
	}
}

func TestTheModelResumesToTheSameEndWhereverItIsCut(t *testing.T) {
	for _, scheduler := range []string{"hyperband", "asha", "asha_stopping"} {
		options := study.Options{
			MaxEpochs: 3, MaxTrials: 17, Scheduler: scheduler, Seed: new(int64(3)), Directory: t.TempDir(),
			Initial: []map[string]any{{"width": 0.25}},
		}
		finish := func() (lines []string) {
			s := open(t, options)
			trainCurves(t, s)
			for _, r := range s.Snapshot().Trials {
				lines = append(lines, fmt.Sprint(r.Number, r.ConfigID, r.EndEpoch, r.Params, *r.Value))
			}
			return lines
		}
		want := finish()
		journal, err := os.ReadFile(filepath.Join(options.Directory, "ebbtide.jsonl"))
		must(t, err)
		if !bytes.Contains(journal, []byte(`"plan"`)) {
			t.Fatalf("%s: the model proposed nothing", scheduler)
		}
		for cut := 1; cut <= 5; cut++ {
			options.Directory = t.TempDir()
			must(t, os.WriteFile(filepath.Join(options.Directory, "ebbtide.jsonl"), journal[:len(journal)*cut/6], 0o600))
			if got := finish(); !slices.Equal(got, want) {
				t.Fatalf("%s, cut %d:\n%v\nwant\n%v", scheduler, cut, got, want)
			}
		}
	}
}

func TestUnderASHATheModelKeepsNoWorkerWaiting(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 9, Scheduler: "asha", Iterations: 100, Seed: new(int64(0))})
	var running []study.Trial
	for range 200 {
		trial, err := s.AskReproducibly()
		must(t, err)
		_, err = s.Declare(trial.Number, space.Float("x", 0, 1))
		must(t, err)
		if running = append(running, trial); len(running) == 70 {
			loss := study.Number(s.Params(running[0].Number)["x"].Float())
			must(t, s.Tell(running[0].Number, study.Result{Value: &loss}))
			running = running[1:]
		}
	}
	if !slices.ContainsFunc(running, func(trial study.Trial) bool { return trial.EndEpoch == 9 }) {
		t.Error("none is at the last rung")
	}
}

func TestInitialConfigurationsComeFirstAndAreNotDrawnAgain(t *testing.T) {
	initial := []map[string]any{{"layers": 2, "units1": 16, "units2": 8.0}, {"layers": 4}, {"layers": 1, "units1": 16, "units2": nil}}
	for _, sampler := range []string{"auto", "random", "grid"} {
		for _, workers := range []int{1, 5} {
			s := open(t, study.Options{MaxEpochs: 1, Scheduler: "none", Sampler: sampler, Initial: initial})
			drive(t, s, workers, branching)
			var tried []string
			for _, record := range s.Snapshot().Trials {
				tried = append(tried, fmt.Sprint(record.Params))
			}
			if tried[0] != "map[layers:2 units1:16 units2:8]" || !strings.Contains(tried[1], "layers:4") || tried[2] != "map[layers:1 units1:16]" {
				t.Errorf("%s with %d workers began with %v", sampler, workers, tried[:3])
			}
			if slices.Sort(tried); len(tried) != 30 || len(slices.Compact(tried)) != 30 {
				t.Errorf("%s with %d workers tried %v", sampler, workers, tried)
			}
		}
	}
}

func TestAnInitialValueNeedNotBeOnAGridsPoints(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 1, Scheduler: "none", Sampler: "grid", Initial: []map[string]any{{"x": 0.123}}})
	drive(t, s, 1, continuous)
	if trials := s.Snapshot().Trials; len(trials) != 21 || trials[0].Params["x"] != space.Of(0.123) {
		t.Errorf("%d trials, the first with %v", len(trials), trials[0].Params)
	}
}

func TestAResumedStudyTriesOnlyTheInitialConfigurationsThatAreNew(t *testing.T) {
	options := study.Options{MaxEpochs: 1, Scheduler: "none", MaxTrials: 2, Directory: t.TempDir(), Initial: []map[string]any{{"x": 0.5}}}
	first := open(t, options)
	drive(t, first, 1, continuous)
	must(t, first.Close())
	options.MaxTrials, options.Initial = 4, []map[string]any{{"x": 0.5}, {"x": 1}}
	s := open(t, options)
	drive(t, s, 1, continuous)
	for i, record := range s.Snapshot().Trials {
		if x := record.Params["x"]; (x == space.Of(0.5)) != (i == 0) || (x == space.Of(1.0)) != (i == 2) {
			t.Errorf("trial %d has x=%v", i, x)
		}
	}
}

func TestABadInitialValueStopsTheSearchUntilItIsMended(t *testing.T) {
	stepped := space.Float("p", 0, 1)
	stepped.Step = 0.1
	for _, c := range []struct {
		param     space.Param
		bad, good any
		want      space.Value
	}{
		{space.Float("p", 0, 1), 1.5, 1, space.Of(1.0)},
		{space.Float("p", 0, 1), "0.5", 0.5, space.Of(0.5)},
		{space.Int("p", 1, 9), 2.5, 2.0, space.Of(2)},
		{space.Int("p", 1, 9), 10, 9, space.Of(9)},
		{stepped, 0.25, math.Nextafter(0.3, 1), space.Of(0.3)},
		{space.Choice("p", "a", "b"), "c", "b", space.Of("b")},
	} {
		options := study.Options{MaxEpochs: 1, Directory: t.TempDir(), Iterations: 9, Initial: []map[string]any{{"p": c.bad}}}
		s := open(t, options)
		trial, err := s.Ask()
		must(t, err)
		_, err = s.Declare(trial.Number, c.param)
		if _, next := s.Ask(); !errors.Is(next, study.ErrInvalid) || !strings.Contains(fmt.Sprint(err), fmt.Sprintf(`initial[0]["p"] is %v`, space.Of(c.bad))) {
			t.Errorf("%v gave %v, and then %v", c.bad, err, next)
		}
		must(t, s.Close())
		options.Initial[0]["p"] = c.good
		s = open(t, options)
		for range 2 { // the trial that was interrupted comes first
			trial, err = s.Ask()
			must(t, err)
		}
		if value, err := s.Declare(trial.Number, c.param); err != nil || value != c.want {
			t.Errorf("%v gave %v (%v)", c.good, value, err)
		}
	}
}
