# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=$(git describe --tags --always) .
# `make image` builds the same image without Docker.

# Go cross-compiles, so the build runs natively for every target platform.
FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY pkg pkg
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -tags grpcnotrace -trimpath \
    -ldflags "-s -w -X github.com/plimsoll-k8s/plimsoll/pkg/version.release=$VERSION" \
    -o /rootfs/metrics-server ./cmd/metrics-server \
    && mkdir -m 1777 /rootfs/tmp

FROM scratch
COPY --from=build /rootfs /
USER 1000:1000
ENTRYPOINT ["/metrics-server"]
