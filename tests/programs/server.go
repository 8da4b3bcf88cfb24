// Timers, files and net/http, in one program.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	time.Sleep(10 * time.Millisecond)
	<-time.NewTicker(time.Millisecond).C
	must(0, os.WriteFile("page.txt", []byte("from a file"), 0o644))
	listener := must(net.Listen("tcp", "localhost:0"))
	go http.Serve(listener, http.FileServer(http.Dir(".")))
	answer := must(http.Get("http://" + listener.Addr().String() + "/page.txt"))
	fmt.Println(answer.Status, string(must(io.ReadAll(answer.Body))))
}
