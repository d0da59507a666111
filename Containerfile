# The image for `kubectl leader manifests watcher` and `job`. `npm run image` builds it.
# The executable needs glibc and nothing else: it runs no shell and no kubectl.
FROM gcr.io/distroless/base-debian13:nonroot

ARG TARGETARCH
COPY dist/linux_${TARGETARCH}/kubectl-leader /usr/local/bin/
COPY LICENSE dist/linux_${TARGETARCH}/THIRD-PARTY-LICENSES /usr/share/doc/kubectl-leader/

# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kubectl-leader"]
