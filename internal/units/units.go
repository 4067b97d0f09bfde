// Package units writes quantities for people.
package units

import "fmt"

// Bytes writes a size with a binary prefix, such as "1.5 GiB".
func Bytes(size int64) string {
	if size < 1024 {
		return fmt.Sprintf("%d B", size)
	}
	value, prefix := float64(size)/1024, 0
	for value >= 1024 {
		value, prefix = value/1024, prefix+1
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[prefix])
}
