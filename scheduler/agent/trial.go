package agent

import (
	"bufio"
	"io"
	"net"
	"time"

	"ebbtide/internal/guard"
	"ebbtide/internal/wire"
)

const longestLine = 16 << 20

// A trial is the agent's end of one trial's socket, and what it knows of its process.
type trial struct {
	conn   *net.UnixConn
	exit   chan wire.Exit
	began  time.Time
	killed wire.Reason
	usage
	lease   wire.Lease
	gpuPeak int64
}

// relay sends on each line that the trial writes, and then its exit.
func relay(number int, conn *net.UnixConn, send func(wire.Event)) *trial {
	t := &trial{conn: conn, exit: make(chan wire.Exit, 1)}
	guard.Go(func() error {
		lines := bufio.NewScanner(conn)
		lines.Buffer(nil, longestLine)
		for lines.Scan() {
			if len(lines.Bytes()) > 0 {
				send(wire.Event{Trial: number, Line: lines.Text()})
			}
		}
		err := conn.Close() // a trial that is still writing must not block
		exit := <-t.exit
		if lines.Err() == bufio.ErrTooLong { //nolint:errorlint // Scanner returns it bare
			exit.Failure = "sent a message of over 16 MiB"
		}
		send(wire.Event{Trial: number, Exit: &exit})
		return err
	})
	return t
}

// write gives up on a trial that does not read, which must not stall the others.
func (t *trial) write(line string) {
	_ = t.conn.SetWriteDeadline(time.Now().Add(time.Second))
	if _, err := io.WriteString(t.conn, line+"\n"); err != nil {
		_ = t.conn.CloseWrite()
	}
}

// end lets relay drain what was written, whoever else holds the socket.
func (t *trial) end(exit wire.Exit) {
	exit.Seconds = time.Since(t.began).Seconds()
	t.exit <- exit
	_ = t.conn.CloseRead()
}
