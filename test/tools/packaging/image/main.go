// Command image packages static executables into a container image, without Docker. The image equals the
// Dockerfile's: one program, run as user 1000. The same programs always produce the same digest.
//
//	image -name NAME -archive FILE amd64=PROGRAM
//	image -name NAME amd64=PROGRAM arm64=PROGRAM
//
// The first form writes an archive for `docker load`, `kind load image-archive` or `ctr images import`.
// The second pushes, with the credentials of `docker login` or `podman login`.
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	imageName := flag.String("name", "", "the image's name and tag")
	archive := flag.String("archive", "", "write to this file instead of pushing")
	entrypoint := flag.String("entrypoint", "/metrics-server", "the program's path in the image, and any arguments")
	flag.Parse()
	if err := writeImage(*imageName, *archive, strings.Fields(*entrypoint), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func writeImage(imageName, archive string, entrypoint, programs []string) error {
	tag, err := name.NewTag(imageName, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("-name must be REGISTRY/REPOSITORY:TAG, not %q: %w", imageName, err)
	}
	if len(programs) == 0 || archive != "" && len(programs) > 1 {
		return errors.New("expected one ARCHITECTURE=PROGRAM for an archive, and one or more to push")
	}
	if len(entrypoint) == 0 {
		return errors.New("-entrypoint is empty")
	}

	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, argument := range programs {
		architecture, program, _ := strings.Cut(argument, "=")
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := buildImage(program, entrypoint, platform)
		if err != nil {
			return fmt.Errorf("building the image for %s: %w", argument, err)
		}
		if archive != "" {
			return tarball.WriteToFile(archive, tag, image)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	return nil
}

func buildImage(program string, entrypoint []string, platform v1.Platform) (v1.Image, error) {
	layer, err := buildLayer(program, entrypoint[0])
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{Entrypoint: entrypoint, User: "1000:1000"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// buildLayer returns a layer with program at destination, and /tmp for use as --cert-dir when no volume is mounted.
func buildLayer(program, destination string) (v1.Layer, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	writer := tar.NewWriter(&layer)
	for _, header := range []tar.Header{
		{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777},
		{Name: path.Join(".", destination), Mode: 0o555, Size: int64(len(content))},
	} {
		if err := writer.WriteHeader(&header); err != nil {
			return nil, err
		}
	}
	if _, err := writer.Write(content); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(layer.Bytes())), nil
	}, tarball.WithCompressedCaching)
}
