// Writes 8 MiB to "out", by system calls that pass no C library.
package main

import "os"

func main() {
	if os.WriteFile("out", make([]byte, 8<<20), 0o600) != nil {
		os.Exit(1)
	}
}
