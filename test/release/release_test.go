//go:build release

// Package release checks the artifacts in dist/release. `make release` runs it as its last step.
package release

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	releaseDirectory = "../../dist/release"
	checksumsFile    = "checksums.txt"
	krewManifestFile = "plimsoll.yaml"
	sbomSuffix       = ".sbom.json"
)

var (
	version            = flag.String("version", "", `the release's version, without "v"`)
	downloadURL        = flag.String("url", "", "the URL prefix of the archives in the krew manifest")
	imageArchitectures = flag.String("image-architectures", "", "the architectures of the images, separated by spaces")

	pluginPlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}
)

type platform struct{ OS, Arch string }

func getPluginFileNames(p platform) (archive, program string) {
	stem := fmt.Sprintf("kubectl-plimsoll_%s_%s_%s", *version, p.OS, p.Arch)
	if p.OS == "windows" {
		return stem + ".zip", "kubectl-plimsoll.exe"
	}
	return stem + ".tar.gz", "kubectl-plimsoll"
}

func getImageFileName(architecture string) string {
	return fmt.Sprintf("metrics-server-image_%s_linux_%s.tar", *version, architecture)
}

func getImageName() string { return "localhost/plimsoll/metrics-server:v" + *version }

func getChartFileName() string { return "metrics-server-" + *version + ".tgz" }

// listProgramArchives returns the file names of the plugin's archives and of the images.
func listProgramArchives() (names []string) {
	for _, p := range pluginPlatforms {
		archive, _ := getPluginFileNames(p)
		names = append(names, archive)
	}
	for _, architecture := range strings.Fields(*imageArchitectures) {
		names = append(names, getImageFileName(architecture))
	}
	return names
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, subject string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: actual %v, expected %v", subject, actual, expected)
	}
}

func readArtifact(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(releaseDirectory, name))
	requireNoError(t, err)
	return content
}

func computeChecksum(t *testing.T, name string) string {
	t.Helper()
	return fmt.Sprintf("%x", sha256.Sum256(readArtifact(t, name)))
}

func runCommand(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v: %s", program, args, err, output)
	}
	return string(output)
}

// assertProgram checks the platform and the version of an executable, and runs it if it is for this machine.
func assertProgram(t *testing.T, program []byte, expected platform) {
	t.Helper()
	info, err := buildinfo.Read(bytes.NewReader(program))
	requireNoError(t, err)
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	assertEqual(t, "platform", platform{settings["GOOS"], settings["GOARCH"]}, expected)
	assertEqual(t, "CGO_ENABLED", settings["CGO_ENABLED"], "0")
	if !bytes.Contains(program, []byte("v"+*version)) {
		t.Errorf("the executable does not contain v%s", *version)
	}
	if expected == (platform{runtime.GOOS, runtime.GOARCH}) {
		path := filepath.Join(t.TempDir(), "program")
		requireNoError(t, os.WriteFile(path, program, 0o700))
		if output := runCommand(t, path, "--version"); !slices.Contains(strings.Fields(output), "v"+*version) {
			t.Errorf("--version printed %q, expected v%s", output, *version)
		}
	}
}

func TestChecksumsCoverExactlyTheArtifacts(t *testing.T) {
	expectedNames := []string{getChartFileName()}
	for _, archive := range listProgramArchives() {
		expectedNames = append(expectedNames, archive, archive+sbomSuffix)
	}
	checksums := map[string]string{}
	for line := range strings.Lines(string(readArtifact(t, checksumsFile))) {
		checksum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		checksums[name] = checksum
	}
	for _, name := range expectedNames {
		assertEqual(t, "checksum of "+name, checksums[name], computeChecksum(t, name))
	}
	assertEqual(t, "checksum count", len(checksums), len(expectedNames))

	entries, err := os.ReadDir(releaseDirectory)
	requireNoError(t, err)
	for _, entry := range entries {
		if name := entry.Name(); checksums[name] == "" && name != checksumsFile && name != krewManifestFile {
			t.Errorf("%s has no checksum", name)
		}
	}
}

func TestPluginArchivesContainProgramAndLicense(t *testing.T) {
	for _, p := range pluginPlatforms {
		archive, program := getPluginFileNames(p)
		t.Run(archive, func(t *testing.T) {
			files := extractArchive(t, readArtifact(t, archive))
			assertEqual(t, "files", strings.Join(slices.Sorted(maps.Keys(files)), " "), "LICENSE NOTICE "+program)
			assertProgram(t, files[program], p)
		})
	}
}

func TestKrewManifestMatchesPluginArchives(t *testing.T) {
	type download struct {
		Bin, URI, SHA256 string
		Selector         struct{ MatchLabels platform }
	}
	var manifest struct {
		Metadata struct{ Name string }
		Spec     struct {
			Version   string
			Platforms []download
		}
	}
	requireNoError(t, yaml.Unmarshal(readArtifact(t, krewManifestFile), &manifest))
	assertEqual(t, "name", manifest.Metadata.Name, "plimsoll")
	assertEqual(t, "version", manifest.Spec.Version, "v"+*version)
	assertEqual(t, "platform count", len(manifest.Spec.Platforms), len(pluginPlatforms))
	for _, p := range pluginPlatforms {
		archive, program := getPluginFileNames(p)
		expected := download{Bin: program, URI: *downloadURL + "/" + archive, SHA256: computeChecksum(t, archive)}
		expected.Selector.MatchLabels = p
		if !slices.Contains(manifest.Spec.Platforms, expected) {
			t.Errorf("expected %+v in %+v", expected, manifest.Spec.Platforms)
		}
	}
}

func TestImagesContainServerOfThisVersion(t *testing.T) {
	for _, architecture := range strings.Fields(*imageArchitectures) {
		t.Run(architecture, func(t *testing.T) {
			files := extractArchive(t, readArtifact(t, getImageFileName(architecture)))
			var images []struct{ RepoTags, Layers []string }
			requireNoError(t, yaml.Unmarshal(files["manifest.json"], &images))
			if len(images) != 1 || len(images[0].Layers) != 1 {
				t.Fatalf("actual %+v, expected one image with one layer", images)
			}
			assertEqual(t, "tags", strings.Join(images[0].RepoTags, " "), getImageName())
			assertProgram(t, extractArchive(t, files[images[0].Layers[0]])["metrics-server"], platform{"linux", architecture})
		})
	}
}

func TestChartDeploysImageOfThisVersion(t *testing.T) {
	var chart struct{ Version, AppVersion string }
	requireNoError(t, yaml.Unmarshal(extractArchive(t, readArtifact(t, getChartFileName()))["metrics-server/Chart.yaml"], &chart))
	assertEqual(t, "version", chart.Version, *version)
	assertEqual(t, "appVersion", chart.AppVersion, *version)
	manifests := runCommand(t, "../../bin/helm", "template", filepath.Join(releaseDirectory, getChartFileName()))
	if expected := fmt.Sprintf("image: %q", getImageName()); !strings.Contains(manifests, expected) {
		t.Errorf("the rendered chart does not contain %s", expected)
	}
}

func TestSBOMsListVersionAndDependencies(t *testing.T) {
	for _, archive := range listProgramArchives() {
		var document struct {
			Packages []struct{ Name, VersionInfo string }
		}
		requireNoError(t, yaml.Unmarshal(readArtifact(t, archive+sbomSuffix), &document))
		versions := map[string]string{}
		for _, p := range document.Packages {
			versions[p.Name] = p.VersionInfo
		}
		assertEqual(t, "version in the SBOM of "+archive, versions[archive], "v"+*version)
		if versions["k8s.io/client-go"] == "" || versions["stdlib"] == "" {
			t.Errorf("the SBOM of %s lacks k8s.io/client-go or stdlib: %v", archive, versions)
		}
	}
}
