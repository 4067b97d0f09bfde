// Package tests holds the checks that span the whole module.
package tests

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	layers := map[string]int{"internal": 0, "core": 1, "scheduler": 2, "capi": 3, "cmd": 3}
	listing, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{.Imports}}", "ebbtide/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	ours, imports := regexp.MustCompile(`ebbtide/(\w+)[\w/-]*`), 0
	for line := range strings.Lines(string(listing)) {
		packages := ours.FindAllStringSubmatch(line, -1)
		for _, imported := range packages[1:] {
			if imports++; layers[imported[1]] > layers[packages[0][1]] {
				t.Errorf("%s imports %s", packages[0][0], imported[0])
			}
		}
	}
	if imports == 0 {
		t.Error("found no imports to check")
	}
}
