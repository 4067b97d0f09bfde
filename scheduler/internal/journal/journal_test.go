package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendAll(t *testing.T, path string, events ...string) {
	t.Helper()
	w, err := Open(path)
	must(t, err)
	must(t, w.Replay(func([]byte) error { return nil }))
	for _, event := range events {
		must(t, w.Append(event, false))
	}
	must(t, w.Close())
}

func readAll(path string) (events []string, err error) {
	err = Read(path, func(event []byte) error {
		events = append(events, string(event))
		return nil
	})
	return events, err
}

func sample(t *testing.T) (path string, whole []byte, events []string) {
	path = filepath.Join(t.TempDir(), "journal")
	appendAll(t, path, "one", "two\nlines", "three")
	whole, err := os.ReadFile(path)
	must(t, err)
	return path, whole, []string{`"one"`, `"two\nlines"`, `"three"`}
}

func TestACutAtAnyByteKeepsEveryWholeRecord(t *testing.T) {
	path, whole, events := sample(t)
	for cut := range whole {
		must(t, os.WriteFile(path, whole[:cut], 0o600))
		appendAll(t, path, "next")
		want := append(slices.Clone(events[:bytes.Count(whole[:cut+1], []byte("\n"))]), `"next"`)
		if got, err := readAll(path); err != nil || !slices.Equal(got, want) {
			t.Fatalf("cut at %d: got %v (%v), want %v", cut, got, err, want)
		}
	}
}

func TestDamageIsReportedNeverSkipped(t *testing.T) {
	path, whole, _ := sample(t)
	for at := range len(whole) - 1 {
		damaged := slices.Clone(whole)
		damaged[at] ^= 4
		must(t, os.WriteFile(path, damaged, 0o600))
		if _, err := readAll(path); !errors.Is(err, ErrDamaged) {
			t.Fatalf("byte %d changed: got %v", at, err)
		}
	}
}

func TestOneWriterAtATime(t *testing.T) {
	path, _, _ := sample(t)
	first, err := Open(path)
	must(t, err)
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Errorf("a second writer got %v", err)
	}
	must(t, first.Close())
	appendAll(t, path, "after")
}
