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
      sha256: 3e9814866472406c5e34dc26cc76d6267b923d77f62a97091f4c4024633df309
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: linux
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_arm64.tar.gz
      sha256: ffb2ac5092d04cb36152b0e47101d37d00aa3a0245973cf79c9f25bd75f3e88b
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_amd64.tar.gz
      sha256: ee2a0e170383a20642744c0acfcf74aeaa1e118ad5cc172a3f3735486eced082
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_arm64.tar.gz
      sha256: 3467756aa76bbc538b9f1d60a8e140723716080b81ce45e91305df0c67d321e3
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: windows
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_windows_amd64.tar.gz
      sha256: 5a0793b1c3ec5b0a50ed4519188ca8fae644e91ae568a6ef7d010d90802b182e
      bin: kubectl-leader.exe
