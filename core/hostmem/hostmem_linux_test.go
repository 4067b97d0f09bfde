package hostmem

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAvailableIsTheTightestOfMachineAndCgroups(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no cgroup": {nil, 1000 << 10},
		"v2 without a limit": {map[string]string{
			"proc/1/cgroup": "0::/job\n", "cg/job/memory.max": "max\n", "cg/job/memory.current": "5\n",
		}, 1000 << 10},
		"v2 limit on an ancestor, with page cache": {map[string]string{
			"proc/1/cgroup": "0::/job/step\n", "cg/job/step/memory.max": "max\n", "cg/job/memory.max": "9000\n",
			"cg/job/memory.current": "8000\n", "cg/job/memory.stat": "anon 5000\nactive_file 1000\ninactive_file 2000\n",
		}, 4000},
		"v1 in a container that sees only its own group": {map[string]string{
			"proc/1/cgroup": "4:memory:/docker/abc\n", "cg/memory/memory.limit_in_bytes": "7000\n",
			"cg/memory/memory.usage_in_bytes": "2000\n",
		}, 5000},
	} {
		root := t.TempDir()
		write := func(path, text string) {
			path = filepath.Join(root, path)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatalf("cannot write %s", path)
			}
		}
		write("proc/meminfo", "MemTotal: 2000 kB\nMemAvailable: 1000 kB\n")
		for path, text := range c.files {
			write(path, text)
		}
		if err := os.Symlink("1", filepath.Join(root, "proc/self")); err != nil {
			t.Fatal(err)
		}
		if got, err := available(filepath.Join(root, "proc"), filepath.Join(root, "cg")); err != nil || got != c.want {
			t.Errorf("%s: got %d (%v), want %d", name, got, err, c.want)
		}
	}
}
