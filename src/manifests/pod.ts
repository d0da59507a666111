/** A Pod that runs the plugin, at the `restricted` Pod Security level. */
export function pluginPod(account: string, container: object): object {
  const resources = { requests: { cpu: "50m", memory: "128Mi" } };
  const securityContext = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ["ALL"] },
  };
  return {
    serviceAccountName: account,
    // The image names its user. OpenShift would reject a `runAsUser` outside the namespace's range.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    containers: [{ ...container, resources, securityContext }],
  };
}
