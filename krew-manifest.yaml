# Written by `npm run package`, for the archives of that run. See docs/install.md.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: leader
spec:
  version: v0.1.0
  homepage: https://example.com/kubectl-leader
  shortDescription: List, release and migrate leader-election locks
  description: |
    Shows who holds each leader-election lock, frees one that is stuck, and
    moves one to a new name, kind or namespace without two leaders.
  platforms:
    - selector:
        matchLabels:
          os: linux
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_amd64.tar.gz
      sha256: c3707a6ef9aecbb7acf98b00d91dc7997f1004180aaef165d2f59fa2e88cb258
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: linux
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_arm64.tar.gz
      sha256: 42572bd78eafa90ae6a9b8796a1201ca70f39216a281ce9c2aa8593fb84d32cd
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_amd64.tar.gz
      sha256: 5d13bd6fb1581ae8be10faf57d1960de3227ba89b419baca33f5d85eab94ba31
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_arm64.tar.gz
      sha256: 88c508a7055e6f5055fbe8d17903943bb055c3602642b0303b95370f96873fc0
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: windows
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_windows_amd64.tar.gz
      sha256: 2677fd16ffa165cdc51c7ddaca63f538ab8d54801f5757ada44c3f74eb6dfed8
      bin: kubectl-leader.exe
