// Command programs prints the names of the tracing programs in the kernel.
package main

import (
	"fmt"

	"github.com/cilium/ebpf"
)

func main() {
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		program, err := ebpf.NewProgramFromID(id)
		if err != nil {
			continue // it has just gone
		}
		// The runtime has a device filter for each container.
		if info, err := program.Info(); err == nil && info.Type != ebpf.CGroupDevice {
			fmt.Println(info.Name)
		}
	}
}
