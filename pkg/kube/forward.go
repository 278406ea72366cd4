package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const forwardProtocol = "portforward.k8s.io"

// Forward connects to a port on a pod's loopback. Unlike kubectl's port-forward it opens no
// port on this machine, which other users could reach.
func (u *User) Forward(ctx context.Context, namespace, pod string, port int) (net.Conn, error) {
	transport, upgrader, err := spdy.RoundTripperFor(u.config)
	if err != nil {
		return nil, err
	}
	address := u.api.Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, request, forwardProtocol)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	data, err := open(corev1.StreamTypeData)
	if err = errors.Join(err, complaints.Close()); err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	near, far := net.Pipe()
	c := &forwarded{Conn: near, tunnel: tunnel}
	go func() { _, _ = io.Copy(data, far) }()
	go func() {
		defer func() { _ = far.Close() }()
		if size, _ := io.Copy(far, data); size == 0 {
			if complaint, _ := io.ReadAll(complaints); len(complaint) > 0 {
				c.complaint = fmt.Errorf("%s", complaint)
			}
		}
	}()
	return c, nil
}

type forwarded struct {
	net.Conn
	tunnel httpstream.Connection
	// complaint is the kubelet's reason for an early end. It is set before that end can be read.
	complaint error
}

func (c *forwarded) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if errors.Is(err, io.EOF) && c.complaint != nil {
		err = c.complaint
	}
	return n, err
}

func (c *forwarded) Close() error { return errors.Join(c.Conn.Close(), c.tunnel.Close()) }
