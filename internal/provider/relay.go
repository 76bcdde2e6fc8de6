package provider

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A fixed window spares a local connection the pings by which gRPC estimates bandwidth.
const flowWindow = 4 << 20

// rawCodec leaves messages as bytes, so that fields and calls of newer protocols pass as well.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}

// call is one request that has one reply.
type call struct {
	method  string
	request []byte
}

func (c call) invoke(ctx context.Context, conn *grpc.ClientConn) ([]byte, error) {
	var response []byte
	err := conn.Invoke(withMetadata(ctx), c.method, &c.request, &response)
	return response, err
}

func withMetadata(ctx context.Context) context.Context {
	incoming, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(ctx, incoming)
}

// answer serves a call that has one request and one reply.
func answer(stream grpc.ServerStream, respond func(request []byte) ([]byte, error)) error {
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	response, err := respond(request)
	if err != nil {
		return err
	}
	return stream.SendMsg(&response)
}

// watchedStream shows each request to see.
type watchedStream struct {
	grpc.ServerStream
	see func(request []byte)
}

func (s watchedStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if err == nil {
		s.see(*message.(*[]byte))
	}
	return err
}

// relay passes a call of any shape both ways, with its metadata, status and cancellation.
func relay(from grpc.ServerStream, method string, conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancel(withMetadata(from.Context()))
	defer cancel()
	to, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method)
	if err != nil {
		return err
	}
	go relayRequests(from, to, cancel)
	if header, err := to.Header(); err == nil {
		_ = from.SetHeader(header)
	}
	for {
		var message []byte
		if err := to.RecvMsg(&message); err != nil {
			from.SetTrailer(to.Trailer())
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if err := from.SendMsg(&message); err != nil {
			return err
		}
	}
}

func relayRequests(from grpc.ServerStream, to grpc.ClientStream, cancel func()) {
	for {
		var message []byte
		err := from.RecvMsg(&message)
		switch {
		case errors.Is(err, io.EOF):
			_ = to.CloseSend()
			return
		case err != nil:
			cancel()
			return
		case to.SendMsg(&message) != nil:
			return // The reason comes with the replies.
		}
	}
}
