package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"ebbtide/internal/invalid"
	"ebbtide/internal/wire"
)

const agentName = "ebbtide-agent"

// shareThreads sets all the variables or none, as one of ours could override
// another that the user set.
func shareThreads(env []string, threads int) (shared []string, changed bool) {
	if env == nil {
		env = os.Environ()
	}
	if slices.ContainsFunc(wire.ThreadVariables, func(name string) bool { return lookup(env, name) != "" }) {
		return env, false
	}
	return slices.Concat(env, wire.ThreadSettings(threads)), true
}

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func findAgent(options Options) (string, error) {
	if options.Agent != "" {
		return filepath.Abs(options.Agent)
	}
	directories := []string{lookup(options.Env, "EBBTIDE_BIN"), options.Beside}
	if executable, err := os.Executable(); err == nil {
		directories = append(directories, filepath.Dir(executable))
	}
	if path, found := findProgram(agentName, append(directories, searchPath(options.Env)...)); found {
		return path, nil
	}
	return "", invalid.Errorf("cannot find %s; put it beside the library or in PATH, or set EBBTIDE_BIN to its directory", agentName)
}

// resolve gives a command the absolute path of its program.
func resolve(command, env []string) ([]string, error) {
	directories := searchPath(env)
	if strings.ContainsRune(command[0], filepath.Separator) {
		directories = []string{filepath.Dir(command[0])}
	}
	path, found := findProgram(filepath.Base(command[0]), directories)
	if !found {
		return nil, invalid.Errorf("cannot run %q: there is no such program, or it is not executable", command[0])
	}
	return append([]string{path}, command[1:]...), nil
}

func searchPath(env []string) []string { return filepath.SplitList(lookup(env, "PATH")) }

func findProgram(name string, directories []string) (path string, found bool) {
	for _, directory := range directories {
		if path, err := filepath.Abs(filepath.Join(directory, name)); err == nil && directory != "" {
			if _, err := exec.LookPath(path); err == nil {
				return path, true
			}
		}
	}
	return "", false
}
