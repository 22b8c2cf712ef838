# The plugin's archives, their SBOMs, the krew manifest and the checksums. Run it through `make release`, which sets
# the environment variables, and selects snapshot mode, which needs no tag or remote and publishes nothing.
version: 2
project_name: kubectl-plimsoll
dist: dist/goreleaser

snapshot:
  version_template: "{{ .Env.RELEASE_VERSION }}"

builds:
  - main: ./cmd/kubectl-plimsoll
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    tags: ["{{ .Env.RELEASE_TAGS }}"]
    ldflags: ["-s -w {{ .Env.RELEASE_LDFLAGS }}"]

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, NOTICE]
    format_overrides:
      - goos: windows
        formats: [zip]

sboms:
  # The default arguments also look up each module over the network.
  - args: [scan, $artifact, --source-name, $artifact, --source-version, "v{{ .Version }}", --output, spdx-json=$document]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: dist/release/*

krews:
  - name: plimsoll
    homepage: https://github.com/plimsoll-k8s/plimsoll
    short_description: Show resource usage and explain autoscalers
    description: |
      Shows the usage of pods, nodes and workloads beside their requests and
      limits, explains the decisions of autoscalers, and diagnoses the metrics
      pipeline.
    url_template: "{{ .Env.RELEASE_URL }}/{{ .ArtifactName }}"
    # GoReleaser writes no manifest without a repository, even if it uploads nothing.
    repository: {owner: kubernetes-sigs, name: krew-index}
    skip_upload: true

release:
  disable: true
