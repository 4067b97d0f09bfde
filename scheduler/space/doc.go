// Package space declares hyperparameters. A search space is not written down
// in advance: it grows as trials declare the parameters that they reach.
//
//	rate := space.Float("rate", 1e-4, 1e-1)
//	rate.Sampling = space.Log
//	value, err := study.Declare(trial.Number, rate)
//
// Declarations mean what they do in KerasTuner.
package space
