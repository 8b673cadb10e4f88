# The image for the pods of "etcdbench job". It holds the program and nothing else.
#
#   docker build -t etcdbench .
#
# With a static binary at hand, nothing needs to be pulled:
#
#   CGO_ENABLED=0 go build -o bin/etcdbench ./cmd/etcdbench
#   docker build -t etcdbench --build-context build=bin .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /etcdbench ./cmd/etcdbench

FROM scratch
COPY --from=build /etcdbench /etcdbench
USER 65532:65532
ENTRYPOINT ["/etcdbench"]
