// Package journal is an append-only file of JSON lines, each with a checksum,
// and one writer at a time.
package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"

	"ebbtide/core/hostmem"
	"ebbtide/internal/invalid"
	"ebbtide/internal/regular"
)

var (
	// ErrLocked means that another writer has the journal open.
	ErrLocked = errors.New("another search is using this directory")
	// ErrDamaged means that a whole line does not say what was written.
	ErrDamaged = errors.New("the study's journal is damaged")
)

// A line is {"crc":"<8 hex digits>","event":<event>}. The CRC-32 covers the event's bytes.
const (
	lineFormat = `{"crc":"%08x","event":%s}`
	eventStart = len(`{"crc":"00000000","event":`)
	// docs/limits.md states this.
	longestLine = 64 << 20
	// expansion bounds the bytes of memory that a byte of journal becomes.
	expansion = 8
)

func frame(event []byte) []byte {
	return fmt.Appendf(nil, lineFormat, crc32.ChecksumIEEE(event), event)
}

// Read passes each event to apply. It needs no lock, and ignores a last line
// that was cut short or is still being written.
func Read(path string, apply func(event []byte) error) error {
	file, _, err := regular.Open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = scan(file, apply)
	return err
}

// scan returns where the last whole record ends, not counting its newline.
func scan(file *os.File, apply func([]byte) error) (end int64, err error) {
	if err := checkRoom(file); err != nil {
		return 0, err
	}
	limited := &io.LimitedReader{R: file}
	reader := bufio.NewReader(limited)
	var offset int64
	for number := 1; ; number++ {
		limited.N = longestLine
		line, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		line, terminated := bytes.CutSuffix(line, []byte("\n"))
		if !terminated && limited.N == 0 {
			return 0, fmt.Errorf("%w: line %d of %s is over the limit of %d bytes", ErrDamaged, number, file.Name(), longestLine)
		}
		if len(line) <= eventStart || !bytes.Equal(line, frame(line[eventStart:len(line)-1])) {
			if !terminated {
				return end, nil
			}
			return 0, fmt.Errorf("%w: line %d of %s fails its checksum; restore the file, or delete from that line on to keep the earlier trials",
				ErrDamaged, number, file.Name())
		}
		if err := apply(line[eventStart : len(line)-1]); err != nil {
			return 0, fmt.Errorf("line %d of %s: %w", number, file.Name(), err)
		}
		end = offset + int64(len(line))
		offset = end + 1
		if !terminated {
			return end, nil
		}
	}
}

// checkRoom refuses a journal whose trials would exhaust the Go heap, which ends the host.
func checkRoom(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := hostmem.Require(min(info.Size(), math.MaxInt64/expansion) * expansion); err != nil {
		return fmt.Errorf("%s is too large to read: %w", file.Name(), err)
	}
	return nil
}

// A Writer holds a journal's lock until Close.
type Writer struct {
	file *os.File
	size int64
}

// Open locks the journal, which it creates if need be. Replay or Clear comes next.
func Open(path string) (*Writer, error) {
	file, _, err := regular.Open(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// Some filesystems cannot sync a directory; the file's own syncs still hold there.
	_ = SyncPath(filepath.Dir(path))
	return &Writer{file: file}, nil
}

// Replay passes each event to apply, then cuts a torn last line.
func (w *Writer) Replay(apply func(event []byte) error) error {
	end, err := scan(w.file, apply)
	if err != nil {
		return err
	}
	if end > 0 {
		if _, err := w.file.WriteAt([]byte("\n"), end); err != nil {
			return err
		}
		end++
	}
	w.size = end
	return w.file.Truncate(end)
}

// Clear empties the journal.
func (w *Writer) Clear() error {
	w.size = 0
	return w.file.Truncate(0)
}

// Append writes one event. With durable set, it and all before it are on the
// disk when Append returns. After a failure the journal is as it was.
func (w *Writer) Append(event any, durable bool) error {
	text, err := json.Marshal(event)
	if err != nil {
		return err
	}
	line := append(frame(text), '\n')
	if len(line) > longestLine {
		return invalid.Errorf("an event is %d bytes; the limit is %d", len(line), longestLine)
	}
	if _, err = w.file.WriteAt(line, w.size); err == nil && durable {
		err = syncData(w.file)
	}
	if err != nil {
		return errors.Join(err, w.file.Truncate(w.size))
	}
	w.size += int64(len(line))
	return nil
}

// Close releases the lock.
func (w *Writer) Close() error {
	unlock(w.file)
	return w.file.Close()
}

// SyncPath puts a file or a directory's entries on the disk.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
