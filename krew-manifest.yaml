apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: leader
spec:
  version: v0.1.0
  shortDescription: List, release and migrate leader-election locks
  description: |
    Shows who holds each leader-election lock, frees one that is stuck, and
    moves one to a new name, kind or namespace without two leaders.
  # No archive is built yet, so there is nothing to list.
  platforms: []
