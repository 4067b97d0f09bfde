// Package study is a hyperparameter search that is asked for trials and told
// their results.
//
//	s, err := study.Open(study.Options{MaxEpochs: 27, Directory: "runs/net"})
//	defer s.Close()
//	for {
//		trial, err := s.Ask()
//		if errors.Is(err, study.ErrDone) {
//			break
//		}
//		rate, err := s.Declare(trial.Number, space.Float("rate", 0, 1))
//		err = s.Report(trial.Number, train(rate.Float(), trial.EndEpoch))
//		err = s.Tell(trial.Number, study.Result{})
//	}
//
// Every step is written to a journal before it takes effect, so opening the
// same directory again resumes the search. Package runner drives this loop with
// a process per trial.
package study
