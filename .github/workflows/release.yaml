name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          package-manager-cache: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 17
      - uses: mamba-org/setup-micromamba@v3
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node --print 'require("./package.json").version')"
      - name: Allow the user namespaces that the test bed needs
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        env:
          # Real nodes need root.
          KUBECTL_LEADER_CI_SKIP: nodes
      - run: npm run package -- --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --manifest dist/leader.yaml
      - name: Run the end-to-end tests on the executable
        run: npx vitest run --project e2e
        env:
          KUBECTL_LEADER_TEST_PLUGIN: dist/linux_amd64/kubectl-leader
      - run: npm run image -- kubectl-leader:release
      - run: docker save --output dist/image.tar kubectl-leader:release
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: |
            dist/*.tar.gz
            dist/leader.yaml
            dist/image.tar

  # A job of its own, so that no dependency runs beside a token that can write.
  publish:
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - name: Publish the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
          docker load --input image.tar
          docker tag kubectl-leader:release "$image"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$image"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz leader.yaml
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
