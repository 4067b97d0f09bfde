package study_test

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"ebbtide/scheduler/space"
	"ebbtide/scheduler/study"
)

type forecast struct {
	study.Outlook
	at time.Time
}

// simulate runs up to `most` trials on synctest's clock, at 2 seconds to start and 1 an epoch. It returns the outlook
// after each.
func simulate(t *testing.T, s *study.Study, workers, most int, train script) (seen []forecast) {
	t.Helper()
	type ending struct {
		number int
		at     time.Time
	}
	var running []ending
	for len(seen) < most {
		trial, err := study.Trial{}, study.ErrPending
		if len(running) < workers {
			trial, err = s.Ask()
		}
		if errors.Is(err, study.ErrDone) {
			break
		}
		if errors.Is(err, study.ErrPending) {
			first := 0
			for i, other := range running {
				if other.at.Before(running[first].at) {
					first = i
				}
			}
			time.Sleep(time.Until(running[first].at))
			must(t, s.Tell(running[first].number, study.Result{}))
			running = append(running[:first], running[first+1:]...)
			seen = append(seen, forecast{s.Outlook(), time.Now()})
			continue
		}
		must(t, err)
		var values []space.Value
		for param := train(values); param != nil; param = train(values) {
			value, err := s.Declare(trial.Number, *param)
			must(t, err)
			values = append(values, value)
		}
		seconds := 2
		for range trial.EndEpoch - trial.StartEpoch {
			if seconds++; s.Report(trial.Number, values[len(values)-1].Float()) != nil {
				break
			}
		}
		running = append(running, ending{trial.Number, time.Now().Add(time.Duration(seconds) * time.Second)})
	}
	return seen
}

func grid(values []space.Value) *space.Param {
	return map[int]*space.Param{0: new(space.Int("a", 1, 5)), 1: new(space.Int("b", 1, 8))}[len(values)]
}

func TestTimeLeftIsNearTheTruthHalfwayUnderEveryBudget(t *testing.T) {
	for name, c := range map[string]struct {
		options study.Options
		train   script
		counted bool
	}{
		"iterations":      {study.Options{Iterations: 2}, continuous, true},
		"max_trials":      {study.Options{MaxTrials: 60}, continuous, true},
		"epoch_budget":    {study.Options{EpochBudget: 700}, continuous, true},
		"timeout":         {study.Options{Timeout: 300}, continuous, false},
		"a far timeout":   {study.Options{Timeout: 1e6, Iterations: 1}, continuous, true},
		"a small space":   {study.Options{Iterations: 5}, grid, true},
		"a whole space":   {study.Options{Scheduler: "none"}, grid, true},
		"asha":            {study.Options{Scheduler: "asha", Iterations: 2}, continuous, false},
		"asha max_trials": {study.Options{Scheduler: "asha", MaxTrials: 200}, continuous, false},
		"asha_stopping":   {study.Options{Scheduler: "asha_stopping", EpochBudget: 800}, continuous, false},
	} {
		for _, workers := range []int{1, 3} {
			if name == "a small space" && workers > 1 {
				continue // its last bracket waits until no running trial could add a parameter, which no estimate sees
			}
			synctest.Test(t, func(t *testing.T) {
				c.options.MaxEpochs, c.options.Sampler, c.options.Seed = 27, "random", new(int64(0))
				began, seen := time.Now(), simulate(t, open(t, c.options), workers, math.MaxInt, c.train)
				whole := time.Since(began)
				for _, now := range seen {
					if now.at.Sub(began) < whole/2 {
						continue
					}
					left := time.Since(now.at).Seconds()
					if math.Abs(*now.SecondsLeft-left) > 0.2*whole.Seconds() || math.Abs(1-*now.Share-left/whole.Seconds()) > 0.2 {
						t.Errorf("%s, %d workers: %.0f s of %v were left, not %.0f at %.2f", name, workers, left, whole, *now.SecondsLeft, *now.Share)
					}
					if c.counted != (now.Trials > 0) || c.counted && math.Abs(float64(now.Trials-len(seen))) > 0.03*float64(len(seen)) {
						t.Errorf("%s, %d workers: %d trials were expected of %d", name, workers, now.Trials, len(seen))
					}
					break
				}
			})
		}
	}
}

func TestAResumedSearchKeepsItsClockAndMeasuresItsNewWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := study.Options{MaxEpochs: 8, Scheduler: "none", Sampler: "random", MaxTrials: 50, Directory: t.TempDir()}
		first := open(t, options)
		simulate(t, first, 1, 10, continuous)
		must(t, first.Close())
		time.Sleep(time.Hour)

		second := open(t, options)
		if start := second.Outlook(); *start.Share != 0.2 || start.SecondsLeft != nil || start.Trials != 50 {
			t.Errorf("it resumed at %+v", start)
		}
		if left := *simulate(t, second, 4, math.MaxInt, continuous)[3].SecondsLeft; math.Abs(left-90) > 1e-6 {
			t.Errorf("36 trials of 10 s on 4 workers were put at %v s", left)
		}
		if last := second.Snapshot().Trials[49].Elapsed; last != 200 {
			t.Errorf("the last trial ended at %v s", last)
		}
	})
}

func TestAReaderSeesWhetherASearchHasTheStudyOpen(t *testing.T) {
	directory := t.TempDir()
	s := open(t, study.Options{MaxEpochs: 3, Directory: directory})
	_, err := s.Ask()
	must(t, err)
	for _, want := range []int{1, 0} {
		snapshot, err := study.Load(directory)
		must(t, err)
		if snapshot.Open != (want == 1) || snapshot.Unended != want {
			t.Errorf("open is %v, with %d trials unended", snapshot.Open, snapshot.Unended)
		}
		must(t, s.Close())
	}
}
