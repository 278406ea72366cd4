// Command serve holds the benchmark's workloads that are written in Go.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	flag.Parse()
	if flag.Arg(0) == "http" {
		serveHTTP()
	} else {
		runJobs()
	}
}

// runJobs takes each line of input as so many nanoseconds of CPU to burn.
func runJobs() {
	runtime.LockOSThread()
	fmt.Println("stdin")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		cost, _ := strconv.Atoi(lines.Text())
		for done := cpuTime() + time.Duration(cost); cpuTime() < done; {
			continue
		}
	}
}

func cpuTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	return time.Duration(now.Nano())
}

type item struct {
	ID   int
	Name string
	Tags []string
}

// serveHTTP builds and encodes a list for each request, which keeps the collector busy.
func serveHTTP() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	go func() {
		log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			items := make([]*item, 20_000)
			for i := range items {
				items[i] = &item{i, "item " + strconv.Itoa(i), []string{"a", strconv.Itoa(i)}}
			}
			text, _ := json.Marshal(items)
			_, _ = fmt.Fprint(w, len(text))
		})))
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
}
