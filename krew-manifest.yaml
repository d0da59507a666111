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
      sha256: 9065102929d19f174bd68c281ed7eec224daa6417e975c90f8e4affbceef3c99
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: linux
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_arm64.tar.gz
      sha256: f6e7208c1a9a91f9142e7afd817b54b5fb204d58b3739e4ef47a0d47d51357f7
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_amd64.tar.gz
      sha256: 46acf9f59636315f42ce1a757e017c9393daba7316f22a1856d5ebd8f7309a65
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_arm64.tar.gz
      sha256: 8e2f54e9dce14ac61b52441b00b9767e620de855e1317c72447983439b9033bd
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: windows
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_windows_amd64.tar.gz
      sha256: 5c7037ffedff5e6fe2c5295085e1d6ed0ca3d662e605e55f717619095007ca05
      bin: kubectl-leader.exe
