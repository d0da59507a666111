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
      sha256: 2bda0cb3cf865368fb3a2c2cf3f914515e445f7032150553c16e5449dda27504
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: linux
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_linux_arm64.tar.gz
      sha256: 6d8ab2f915ec0ff04dd52657139bad8239a92c8f2c6216b1a666f4f5070aa13d
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_amd64.tar.gz
      sha256: 398b26f8bb50dd9ca90b65d2fe52b65a4d52ccfede79ce34492976c500e4c972
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: darwin
          arch: arm64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_darwin_arm64.tar.gz
      sha256: a3ffbe307d0c5b1aebc8efeab8dd0eb53068e1e76ac6f78418cc772cb62b759c
      bin: kubectl-leader
    - selector:
        matchLabels:
          os: windows
          arch: amd64
      uri: https://example.com/kubectl-leader/releases/download/v0.1.0/kubectl-leader_v0.1.0_windows_amd64.tar.gz
      sha256: a6e6b95e40210eaa28fea0b605afca9c2ec20760ab4f8299d33aa27f726a709c
      bin: kubectl-leader.exe
