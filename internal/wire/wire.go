// Package wire is what the library and its agent say to each other: JSON, one
// message per line, over a socket that only they hold.
package wire

// Version must be equal at both ends.
const Version = 1

// Descriptors that a child process starts with.
const (
	// ControlFD leads to the parent: the library for the agent, the agent for a
	// zygote or a trial.
	ControlFD = 3
	// PayloadFD holds what Python trials run, where there is a zygote.
	PayloadFD = 4
)

// A Zygote is a process that forks trials, so that they start with its imports.
type Zygote struct {
	Command []string `json:"command"`
	// Payload is a descriptor of the caller's, which trials get as PayloadFD.
	Payload int `json:"payload"`
}

// Setup is the library's first message.
type Setup struct {
	Version int `json:"version"`
	Parent  int `json:"parent"`
	// Command runs one trial. With a zygote it is the fallback, should that not start.
	Command []string `json:"command"`
	Zygote  []string `json:"zygote,omitempty"`
}

// A Request carries a line for a trial. With Log set, it starts the trial first.
type Request struct {
	Trial int    `json:"trial"`
	Log   string `json:"log,omitzero"`
	Line  string `json:"line"`
}

// An Event is a line from a trial, the trial's end, or the agent's own failure.
type Event struct {
	Trial int    `json:"trial"`
	Line  string `json:"line,omitzero"`
	Exit  *Exit  `json:"exit,omitempty"`
	Fatal string `json:"fatal,omitzero"`
}

// An Exit comes after a trial's last line, once all its descendants have gone.
type Exit struct {
	// Failure says how the process ended, unless that was with status 0.
	Failure    string  `json:"failure,omitzero"`
	PeakMemory int64   `json:"peak_memory"`
	Seconds    float64 `json:"seconds"`
}
