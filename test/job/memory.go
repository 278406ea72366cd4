package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
)

const page = 4096

// buffer also keeps reads of mapped pages from being optimised away.
var buffer = make([]byte, 1<<20)

func useMemory(how, path string, size int, end time.Time) {
	switch how {
	case "read", "read-once":
		read(path, end, how == "read")
	case "map":
		memory, random := mapMemory(path, size), rand.New(rand.NewPCG(1, 1))
		for time.Now().Before(end) {
			buffer[0] += memory[random.IntN(len(memory))]
		}
	case "grow":
		report(grow(mapMemory("", size), end))
	case "hold":
		hold(mapMemory(path, size), path)
	case "thrash", "leak", "scan":
		readAtLeisure(how, path, size)
	case "fragment":
		fragment(size)
	default:
		log.Fatal("unknown -memory ", how)
	}
}

// mapMemory maps a file, or else anonymous memory in small pages.
func mapMemory(path string, size int) []byte {
	if path == "" {
		memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		check(err)
		check(unix.Madvise(memory, unix.MADV_NOHUGEPAGE))
		return memory
	}
	file, err := os.Open(path)
	check(err)
	info, err := file.Stat()
	check(err)
	memory, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	check(err)
	return memory
}

func read(path string, end time.Time, again bool) {
	file, err := os.Open(path)
	check(err)
	defer func() { check(file.Close()) }()
	for offset := int64(0); time.Now().Before(end); {
		n, err := file.ReadAt(buffer, offset)
		switch offset += int64(n); {
		case err != io.EOF:
			check(err)
		case again:
			offset = 0
		default:
			return
		}
	}
}

// readAtLeisure makes a file, and reads it again and again with pauses that leave the CPUs
// idle. A leak also takes more and more memory, and a scan's file is too long to get through.
func readAtLeisure(how, path string, size int) {
	const pause, leakedAtFirst = 50 * time.Millisecond, 12 << 20
	file, err := os.Create(path)
	check(err)
	for written := 0; how != "scan" && written < size; written += len(buffer) {
		_, err := file.Write(buffer)
		check(errors.Join(err, file.Sync()))
	}
	check(file.Truncate(int64(size)))
	heap, leaked := mapMemory("", 1<<30), 0
	for round, offset := 0, 0; ; round, offset = round+1, (offset+len(buffer))%size {
		_, err := file.ReadAt(buffer, int64(offset))
		check(err)
		for ; how == "leak" && leaked < leakedAtFirst+round*page; leaked += page {
			heap[leaked] = 1
		}
		time.Sleep(pause)
	}
}

// grow touches new pages, and notes its pauses.
func grow(memory []byte, end time.Time) (result workload.Result) {
	last := time.Now()
	result.Ran.Start = stall.Time(last.UnixNano())
	for at := 0; at < len(memory) && last.Before(end); at += page {
		memory[at] = 1
		now := time.Now()
		if now.Sub(last) >= workload.MinPause {
			result.Pauses.Add(stall.Interval{Start: stall.Time(last.UnixNano()), End: stall.Time(now.UnixNano())})
		}
		last = now
	}
	result.Ran.End = stall.Time(last.UnixNano())
	check(unix.Munmap(memory))
	return result
}

// hold touches all its pages for each line of input, and answers with a line.
func hold(memory []byte, path string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("touched") {
		for at := 0; at < len(memory); at += page {
			if buffer[0] += memory[at]; path == "" {
				memory[at]++
			}
		}
		// Old kernels count a page as in use only once it has been read, and not just mapped.
		if path != "" && lines.Text() == "read" {
			read(path, time.Now().Add(time.Hour), false)
		}
	}
}

// fragment takes memory, gives back half of every huge page, and then asks for huge pages.
func fragment(size int) {
	const hole = 16 * page
	memory := mapMemory("", size)
	for at := 0; at < size; at += page {
		memory[at] = 1
	}
	for at := 0; at+hole <= size; at += 2 * hole {
		check(unix.Madvise(memory[at:at+hole], unix.MADV_DONTNEED))
	}
	fmt.Println("fragmented")
	bufio.NewScanner(os.Stdin).Scan()
	huge := mapMemory("", size/3)
	check(unix.Madvise(huge, unix.MADV_HUGEPAGE))
	for at := 0; at < len(huge); at += 512 * page {
		huge[at] = 1
	}
}
