// Package guestapi is what the harness and the agent inside a guest say to each other.
package guestapi

// Exec is the name of the agent's one call.
const Exec = "Agent.Exec"

// Request is a shell script to run as root.
type Request struct {
	Script string
	Stdin  []byte
}

// Reply is how the script ended.
type Reply struct {
	// Output has stdout and stderr together.
	Output string
	Status int
}
