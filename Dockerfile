FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY pkg pkg
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/throttle-trace ./cmd/throttle-trace

FROM scratch
COPY --from=build /out/throttle-trace /usr/bin/throttle-trace
ENV PATH=/usr/bin
EXPOSE 9753
ENTRYPOINT ["/usr/bin/throttle-trace"]
CMD ["daemon", "--listen=:9753"]
