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
      sha256: 806d0c7021340f376936438a343652684b4816811659054ba6d36a115f13dab9
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: linux
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_arm64.tar.gz
      sha256: 58d78f221ec9a6e870a63af2ad828f9134d088056021d8b78067a74539aaf4a8
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_amd64.tar.gz
      sha256: d8086dfb196b7d223d291244c85fd1665a2a834f6d68677dd8c57cd9819fc7db
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_arm64.tar.gz
      sha256: 451bc40ddc0443aa618b85d8de7c15cd2a19ee828053c4966591e3d09de78d44
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: windows
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_windows_amd64.tar.gz
      sha256: 614c5ede7b7e2e439dfeaa7e6a2f7c3e3eeb423ed822a59b35b9334abdaf5d6e
      bin: kubectl-leader.exe
