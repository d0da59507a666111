// The locks of real projects, model-written from stored copies of their source. The copies are of mixed ages, and
// nothing here was seen in a running cluster.
//
// Placeholders:
//   {host}        os.Hostname(): the Pod's name, or the Node's under hostNetwork
//   {dashedHost}  {host} with its dots replaced by dashes
//   {pod} {node} {ip} {namespace}  the Pod's name, Node, address and namespace
//   {uuid}        a random UUID
//   {startMs}     the time at which the process started, in milliseconds since the epoch
//   {randN} {numN} {hexN}  N random lower-case alphanumerics, digits, or hexadecimal digits
//
// A workload of kind "host" is a process on each control-plane machine, with no Pod. `seconds` is absent where the lock
// stores no duration. A "spring" lock has a `role`, which ends its data key.
//
// In `source`, "excerpt" is a file that was found by its text, so that its path is unknown and its repository is inferred.
// "not verified" marks values from the model's memory. On a workload, "manifest" covers its kind, names, images, args,
// hostNetwork and usual namespace. An unmarked `manager` is deduced from the command or the user agent in the source.

// controller-runtime (kubernetes-sigs/controller-runtime pkg/leaderelection/leader_election.go) chooses the identity. It
// also resets the user agent, so the manager is the binary's name even where the project sets an agent of its own.
const RUNTIME = "kubernetes-sigs/controller-runtime pkg/leaderelection/leader_election.go";
const KNATIVE = "knative/pkg leaderelection/context.go, leaderelection/config.go";
const SIDECARS = "kubernetes-csi/csi-lib-utils leaderelection/leader_election.go; excerpts of each sidecar's main";

/** A CSI sidecar. csi-lib-utils turns the dots of both the lock's name and the identity into dashes. */
function sidecar(name: string, args: string[], lock: string, identity = "{dashedHost}", image = name) {
  // not verified: manager, seconds, and the driver's name within `lock` and `identity`
  return {
    name,
    image,
    args,
    locks: [{ name: lock, style: "lease", identity, manager: name, seconds: 15, log: "klog" }],
  };
}

const IN_KUBE_SYSTEM = "--leader-election-namespace=kube-system";

export const PROJECTS = [
  {
    project: "kube-scheduler",
    source: "kubernetes/kubernetes cmd/kube-scheduler/app/options/options.go",
    namespace: "kube-system",
    workloads: [
      {
        kind: "static",
        name: "kube-scheduler",
        hostNetwork: true, // not verified: manifest
        containers: [
          {
            name: "kube-scheduler",
            image: "kube-scheduler",
            args: ["--leader-elect=true"],
            locks: [
              {
                name: "kube-scheduler",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "kube-scheduler",
                seconds: 15,
                log: "klog",
              }, // not verified: name, manager, seconds
            ],
          },
        ],
      },
    ],
  },
  {
    project: "kube-controller-manager",
    source: "kubernetes/kubernetes cmd/kube-controller-manager/app/controllermanager.go",
    namespace: "kube-system",
    workloads: [
      {
        kind: "static",
        name: "kube-controller-manager",
        hostNetwork: true, // not verified: manifest
        containers: [
          {
            name: "kube-controller-manager",
            image: "kube-controller-manager",
            args: ["--leader-elect=true"],
            locks: [
              {
                name: "kube-controller-manager",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "kube-controller-manager",
                seconds: 15,
                log: "klog",
              }, // not verified: name, manager, seconds
            ],
          },
        ],
      },
    ],
  },
  {
    project: "cloud-provider-aws",
    source:
      "kubernetes/cloud-provider app/controllermanager.go; kubernetes/cloud-provider-aws examples/existing-cluster/base/aws-cloud-controller-manager-daemonset.yaml",
    namespace: "kube-system",
    workloads: [
      {
        // Its nodeSelector keeps it on the control-plane Nodes.
        kind: "daemonset",
        name: "aws-cloud-controller-manager",
        hostNetwork: true,
        containers: [
          {
            name: "aws-cloud-controller-manager",
            image: "cloud-controller-manager",
            args: [],
            locks: [
              {
                name: "cloud-controller-manager",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "aws-cloud-controller-manager",
                seconds: 15,
                log: "klog",
              }, // not verified: name, manager, seconds
            ],
          },
        ],
      },
    ],
  },
  {
    project: "cilium",
    source:
      "cilium/cilium operator/cmd/root.go, pkg/l2announcer/l2announcer.go; excerpts for the operator's lock name and the user agent",
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "cilium-operator",
        hostNetwork: true, // not verified: manifest
        containers: [
          {
            name: "cilium-operator",
            image: "operator-generic",
            args: [],
            locks: [
              {
                name: "cilium-operator-resource-lock",
                style: "lease",
                identity: "{host}-{rand10}",
                manager: "cilium-operator-generic",
                seconds: 15,
                log: "klog",
              }, // not verified: manager, seconds, log
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "cilium",
        hostNetwork: true, // not verified: manifest
        containers: [
          {
            name: "cilium-agent",
            image: "cilium",
            args: [],
            locks: [
              // One for each announced Service; this one is for default/web.
              {
                name: "cilium-l2announce-default-web",
                style: "lease",
                identity: "{node}",
                manager: "cilium-agent",
                seconds: 15,
                log: "klog",
              }, // not verified: manager, seconds, log
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "cilium-envoy",
        hostNetwork: true, // not verified: manifest
        containers: [{ name: "cilium-envoy", image: "cilium-envoy", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "kube-vip",
    source:
      "kube-vip/kube-vip pkg/cluster/clusterLeaderElection.go, pkg/manager/manager_arp.go; excerpts for the flags' defaults and the Node's name",
    namespace: "kube-system",
    workloads: [
      {
        kind: "static",
        name: "kube-vip",
        hostNetwork: true, // not verified: manifest
        containers: [
          // Older releases take the hostname in place of the Node's name. The newest raise the duration to 15 s.
          {
            name: "kube-vip",
            image: "kube-vip",
            args: [],
            locks: [
              {
                name: "plndr-cp-lock",
                style: "lease",
                identity: "{node}",
                manager: "kube-vip",
                seconds: 5,
                log: "klog",
              }, // not verified: manager, log
              {
                name: "plndr-svcs-lock",
                style: "lease",
                identity: "{node}",
                manager: "kube-vip",
                seconds: 5,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "longhorn",
    source: "longhorn/longhorn-manager upgrade/upgrade.go",
    namespace: "longhorn-system",
    workloads: [
      {
        kind: "daemonset",
        name: "longhorn-manager", // not verified: manifest
        containers: [
          {
            name: "longhorn-manager",
            image: "longhorn-manager",
            args: [],
            locks: [
              // A Node's name without hostNetwork. The lock is held only during an upgrade, and is then released.
              {
                name: "longhorn-manager-upgrade-lock",
                style: "lease",
                identity: "{node}",
                manager: "longhorn-manager",
                seconds: 20,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "longhorn-csi-plugin", // not verified: manifest
        containers: [
          { name: "node-driver-registrar", image: "csi-node-driver-registrar", args: [], locks: [] },
          { name: "longhorn-csi-plugin", image: "longhorn-manager", args: [], locks: [] },
        ],
      },
    ],
  },
  {
    project: "azuredisk-csi-driver",
    source: `kubernetes-sigs/azuredisk-csi-driver deploy/v1.30.0/csi-azuredisk-controller.yaml; ${SIDECARS}`,
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "csi-azuredisk-controller",
        hostNetwork: true,
        containers: [
          // The provisioner's number is below 10000 and is not padded, so it can have fewer than four digits.
          sidecar(
            "csi-provisioner",
            ["--leader-election", IN_KUBE_SYSTEM],
            "disk-csi-azure-com",
            "{startMs}-{num4}-disk-csi-azure-com",
          ),
          sidecar("csi-attacher", ["-leader-election", IN_KUBE_SYSTEM], "external-attacher-leader-disk-csi-azure-com"),
          sidecar(
            "csi-snapshotter",
            ["-leader-election", IN_KUBE_SYSTEM],
            "external-snapshotter-leader-disk-csi-azure-com",
          ),
          sidecar("csi-resizer", ["-leader-election", IN_KUBE_SYSTEM], "external-resizer-disk-csi-azure-com"),
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
          { name: "azuredisk", image: "azuredisk-csi", args: [], locks: [] },
        ],
      },
      {
        kind: "daemonset",
        name: "csi-azuredisk-node",
        hostNetwork: true, // not verified: manifest
        containers: [
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
          { name: "node-driver-registrar", image: "csi-node-driver-registrar", args: [], locks: [] },
          { name: "azuredisk", image: "azuredisk-csi", args: [], locks: [] },
        ],
      },
    ],
  },
  {
    project: "csi-driver-nfs",
    source: `kubernetes-csi/csi-driver-nfs deploy/v4.11.0/csi-nfs-controller.yaml; ${SIDECARS}`,
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "csi-nfs-controller",
        hostNetwork: true,
        containers: [
          sidecar(
            "csi-provisioner",
            ["--leader-election", IN_KUBE_SYSTEM],
            "nfs-csi-k8s-io",
            "{startMs}-{num4}-nfs-csi-k8s-io",
          ),
          sidecar("csi-resizer", ["-leader-election", IN_KUBE_SYSTEM], "external-resizer-nfs-csi-k8s-io"),
          sidecar(
            "csi-snapshotter",
            [IN_KUBE_SYSTEM, "--leader-election"],
            "external-snapshotter-leader-nfs-csi-k8s-io",
          ),
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
          { name: "nfs", image: "nfsplugin", args: [], locks: [] },
        ],
      },
      {
        kind: "daemonset",
        name: "csi-nfs-node",
        hostNetwork: true, // not verified: manifest
        containers: [
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
          { name: "node-driver-registrar", image: "csi-node-driver-registrar", args: [], locks: [] },
          { name: "nfs", image: "nfsplugin", args: [], locks: [] },
        ],
      },
    ],
  },
  {
    project: "aws-efs-csi-driver",
    source: `kubernetes-sigs/aws-efs-csi-driver deploy/kubernetes/base/controller-deployment.yaml (v1.5.5); ${SIDECARS}`,
    namespace: "kube-system", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "efs-csi-controller",
        hostNetwork: true,
        containers: [
          { name: "efs-plugin", image: "aws-efs-csi-driver", args: [], locks: [] },
          sidecar(
            "csi-provisioner",
            ["--leader-election"],
            "efs-csi-aws-com",
            "{startMs}-{num4}-efs-csi-aws-com",
            "external-provisioner",
          ),
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
        ],
      },
      {
        kind: "daemonset",
        name: "efs-csi-node",
        hostNetwork: true, // not verified: manifest
        containers: [
          { name: "efs-plugin", image: "aws-efs-csi-driver", args: [], locks: [] },
          { name: "csi-driver-registrar", image: "node-driver-registrar", args: [], locks: [] },
        ],
      },
    ],
  },
  {
    project: "aws-ebs-csi-driver",
    source: `kubernetes-sigs/aws-ebs-csi-driver deploy/kubernetes/base/controller.yaml; ${SIDECARS}`,
    namespace: "kube-system", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "ebs-csi-controller",
        containers: [
          { name: "ebs-plugin", image: "aws-ebs-csi-driver", args: [], locks: [] },
          sidecar("csi-provisioner", ["--leader-election=true"], "ebs-csi-aws-com", "{startMs}-{num4}-ebs-csi-aws-com"),
          sidecar("csi-attacher", ["--leader-election=true"], "external-attacher-leader-ebs-csi-aws-com"),
          sidecar("csi-snapshotter", ["--leader-election=true"], "external-snapshotter-leader-ebs-csi-aws-com"),
          // not verified: args. The old manifest that was read runs the resizer with no election.
          sidecar("csi-resizer", ["--leader-election=true"], "external-resizer-ebs-csi-aws-com"),
          { name: "liveness-probe", image: "livenessprobe", args: [], locks: [] },
        ],
      },
      {
        kind: "daemonset",
        name: "ebs-csi-node", // not verified: manifest
        containers: [
          { name: "ebs-plugin", image: "aws-ebs-csi-driver", args: [], locks: [] },
          { name: "node-driver-registrar", image: "csi-node-driver-registrar", args: [], locks: [] },
        ],
      },
    ],
  },
  {
    project: "snapshot-controller",
    source:
      "kubernetes-csi/external-snapshotter cmd/snapshot-controller/main.go; kubernetes-csi/csi-lib-utils leaderelection/leader_election.go",
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "snapshot-controller", // not verified: manifest
        containers: [sidecar("snapshot-controller", ["--leader-election=true"], "snapshot-controller-leader")],
      },
    ],
  },
  {
    project: "nfs-subdir-external-provisioner",
    source:
      "kubernetes-sigs/nfs-subdir-external-provisioner deploy/deployment.yaml, go.mod; kubernetes-sigs/sig-storage-lib-external-provisioner controller/controller.go",
    namespace: "default", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "nfs-client-provisioner",
        containers: [
          {
            name: "nfs-client-provisioner",
            image: "nfs-client-provisioner",
            args: [],
            locks: [
              // Named after the provisioner, with a dash for its slash. It pins v8 of the library; a newer one was read.
              {
                name: "fuseim.pri-ifs",
                style: "endpoints",
                identity: "{host}_{uuid}",
                manager: "nfs-client-provisioner",
                seconds: 15,
                log: "klog",
              }, // not verified: style, manager, seconds
            ],
          },
        ],
      },
    ],
  },
  {
    project: "elastic-agent",
    source:
      "elastic/elastic-agent internal/pkg/composable/providers/kubernetesleaderelection/{kubernetes_leaderelection,config}.go, deploy/kubernetes/elastic-agent-managed/elastic-agent-managed-daemonset.yaml",
    namespace: "kube-system",
    workloads: [
      {
        kind: "daemonset",
        name: "elastic-agent",
        hostNetwork: true,
        containers: [
          {
            name: "elastic-agent",
            image: "elastic-agent",
            args: [],
            locks: [
              {
                name: "elastic-agent-cluster-leader",
                style: "lease",
                identity: "elastic-agent-leader-{pod}",
                manager: "elastic-agent",
                seconds: 15,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "datadog-agent",
    source: "DataDog/datadog-agent pkg/util/kubernetes/apiserver/leaderelection/leaderelection.go (an early version)",
    namespace: "datadog",
    workloads: [
      {
        kind: "deployment",
        name: "datadog-cluster-agent", // not verified: manifest
        containers: [
          {
            name: "cluster-agent",
            image: "cluster-agent",
            args: [],
            locks: [
              {
                name: "datadog-leader-election",
                style: "configmap",
                identity: "{host}",
                manager: "datadog-cluster-agent",
                seconds: 60,
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "datadog", // not verified: manifest
        containers: [{ name: "agent", image: "agent", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "cert-manager",
    source: `cert-manager/cert-manager cmd/controller/app/controller.go, cmd/cainjector/app/controller.go; excerpt for the user agent; ${RUNTIME}`,
    namespace: "cert-manager",
    workloads: [
      {
        kind: "deployment",
        name: "cert-manager", // not verified: manifest
        containers: [
          {
            name: "cert-manager-controller",
            image: "cert-manager-controller",
            args: [IN_KUBE_SYSTEM],
            locks: [
              // The election has a client of its own, whose user agent names the component and not the binary.
              {
                name: "cert-manager-controller",
                namespace: "kube-system",
                style: "lease",
                identity: "{host}-external-cert-manager-controller",
                manager: "cert-manager-leader-election",
                seconds: 60,
                log: "klog",
              }, // not verified: seconds, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "cert-manager-cainjector", // not verified: manifest
        containers: [
          {
            name: "cert-manager-cainjector",
            image: "cert-manager-cainjector",
            args: [IN_KUBE_SYSTEM],
            locks: [
              {
                name: "cert-manager-cainjector-leader-election",
                namespace: "kube-system",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "cainjector",
                seconds: 60,
                log: "klog",
              }, // not verified: manager, seconds, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "cert-manager-webhook", // not verified: manifest
        containers: [{ name: "cert-manager-webhook", image: "cert-manager-webhook", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "ingress-nginx",
    source: "kubernetes/ingress-nginx internal/ingress/controller/status.go (a version that still used a ConfigMap)",
    namespace: "ingress-nginx",
    workloads: [
      {
        kind: "deployment",
        name: "ingress-nginx-controller", // not verified: manifest
        containers: [
          {
            name: "controller",
            image: "controller",
            args: ["--election-id=ingress-nginx-leader"],
            locks: [
              {
                name: "ingress-nginx-leader",
                style: "lease",
                identity: "{pod}",
                manager: "nginx-ingress-controller",
                seconds: 30,
                log: "klog",
              }, // not verified: name, style, manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "istio",
    source: "istio/istio pilot/pkg/leaderelection/leaderelection.go",
    namespace: "istio-system",
    workloads: [
      {
        kind: "deployment",
        name: "istiod", // not verified: manifest
        containers: [
          // not verified: manager, log, and that the callers pass the Pod's name. A ConfigMap's record also has
          // `holderKey`, the revision.
          {
            name: "discovery",
            image: "pilot",
            args: [],
            locks: [
              {
                name: "istio-leader",
                style: "configmap",
                identity: "{pod}",
                manager: "pilot-discovery",
                seconds: 30,
                log: "klog",
              },
              {
                name: "istio-namespace-controller-election",
                style: "configmap",
                identity: "{pod}",
                manager: "pilot-discovery",
                seconds: 30,
                log: "klog",
              },
              {
                name: "istio-gateway-deployment-default",
                style: "lease",
                identity: "{pod}",
                manager: "pilot-discovery",
                seconds: 30,
                log: "klog",
              },
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "istio-ingressgateway", // not verified: manifest
        containers: [{ name: "istio-proxy", image: "proxyv2", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "knative-serving",
    source: `knative/serving pkg/autoscaler/bucket/bucket.go; ${KNATIVE}`,
    namespace: "knative-serving",
    workloads: [
      {
        kind: "deployment",
        name: "controller", // not verified: manifest
        containers: [
          // One Lease for each reconciler and bucket, and a new UUID for each reconciler.
          // not verified: manager, log, and the reconcilers within the names
          {
            name: "controller",
            image: "controller",
            args: [],
            locks: [
              {
                name: "controller.knative.dev.serving.pkg.reconciler.revision.reconciler.00-of-01",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 60,
                log: "klog",
              },
              {
                name: "controller.knative.dev.serving.pkg.reconciler.route.reconciler.00-of-01",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 60,
                log: "klog",
              },
              {
                name: "controller.knative.dev.serving.pkg.reconciler.service.reconciler.00-of-01",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 60,
                log: "klog",
              },
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "autoscaler", // not verified: manifest
        containers: [
          {
            name: "autoscaler",
            image: "autoscaler",
            args: [],
            locks: [
              {
                name: "autoscaler-bucket-00-of-01",
                style: "lease",
                identity: "{pod}_{ip}",
                manager: "autoscaler",
                seconds: 60,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "activator", // not verified: manifest
        containers: [{ name: "activator", image: "activator", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "tekton-pipelines",
    source: `tektoncd/pipeline excerpt for the component's name; a third party's list of its Leases for the reconcilers; ${KNATIVE}`,
    namespace: "tekton-pipelines",
    workloads: [
      {
        kind: "deployment",
        name: "tekton-pipelines-controller", // not verified: manifest
        containers: [
          // not verified: manager, log
          {
            name: "tekton-pipelines-controller",
            image: "controller",
            args: [],
            locks: [
              {
                name: "tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.pipelinerun.reconciler.00-of-01",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 60,
                log: "klog",
              },
              {
                name: "tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.taskrun.reconciler.00-of-01",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 60,
                log: "klog",
              },
            ],
          },
        ],
      },
    ],
  },
  {
    project: "karpenter",
    source: `kubernetes-sigs/karpenter pkg/operator/operator.go; ${RUNTIME}`,
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "karpenter", // not verified: manifest
        containers: [
          {
            name: "controller",
            image: "controller",
            args: [],
            locks: [
              {
                name: "karpenter-leader-election",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 15,
                log: "json",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "cluster-autoscaler",
    source: "kubernetes/autoscaler cluster-autoscaler/main.go",
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "cluster-autoscaler", // not verified: manifest
        containers: [
          {
            name: "cluster-autoscaler",
            image: "cluster-autoscaler",
            args: [],
            locks: [
              {
                name: "cluster-autoscaler",
                style: "lease",
                identity: "{host}",
                manager: "cluster-autoscaler",
                seconds: 15,
                log: "klog",
              },
            ],
          },
        ],
      },
    ],
  },
  {
    project: "aws-load-balancer-controller",
    source: `kubernetes-sigs/aws-load-balancer-controller pkg/config/runtime_config.go; ${RUNTIME}`,
    namespace: "kube-system",
    workloads: [
      {
        kind: "deployment",
        name: "aws-load-balancer-controller", // not verified: manifest
        containers: [
          {
            name: "aws-load-balancer-controller",
            image: "aws-load-balancer-controller",
            args: [],
            locks: [
              // The version that was read keeps a ConfigMap of the same name too.
              {
                name: "aws-load-balancer-controller-leader",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "controller",
                seconds: 15,
                log: "json",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "flux",
    source: `fluxcd/kustomize-controller main.go, config/manager/deployment.yaml; fluxcd/pkg runtime/leaderelection/leaderelection.go; ${RUNTIME}`,
    namespace: "flux-system", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "kustomize-controller",
        containers: [
          {
            name: "manager",
            image: "kustomize-controller",
            args: ["--enable-leader-election"],
            locks: [
              {
                name: "kustomize-controller-leader-election",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "kustomize-controller",
                seconds: 35,
                log: "json",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "argo-workflows",
    source:
      "argoproj/argo-workflows manifests/base/workflow-controller/workflow-controller-deployment.yaml; excerpt of the controller's main",
    namespace: "argo", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "workflow-controller",
        containers: [
          {
            name: "workflow-controller",
            image: "workflow-controller",
            args: [],
            locks: [
              {
                name: "workflow-controller",
                style: "lease",
                identity: "{pod}",
                manager: "workflow-controller",
                seconds: 15,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "argo-server", // not verified: manifest
        containers: [{ name: "argo-server", image: "argocli", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "keda",
    source: `kedacore/keda cmd/operator/main.go, config/manager/manager.yaml; ${RUNTIME}`,
    namespace: "keda",
    workloads: [
      {
        kind: "deployment",
        name: "keda-operator",
        containers: [
          {
            name: "keda-operator",
            image: "keda",
            args: ["--leader-elect"],
            locks: [
              {
                name: "operator.keda.sh",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "keda",
                seconds: 15,
                log: "klog",
              }, // not verified: log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "keda-metrics-apiserver", // not verified: manifest
        containers: [{ name: "keda-metrics-apiserver", image: "keda-metrics-apiserver", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "kyverno",
    source:
      "kyverno/kyverno pkg/leaderelection/leaderelection.go, cmd/background-controller/main.go; excerpt of the reports controller's main",
    namespace: "kyverno",
    workloads: [
      {
        kind: "deployment",
        name: "kyverno-admission-controller", // not verified: manifest
        containers: [
          {
            name: "kyverno",
            image: "kyverno",
            args: [],
            locks: [
              { name: "kyverno", style: "lease", identity: "{pod}", manager: "kyverno", seconds: 12, log: "klog" }, // not verified: name, manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "kyverno-background-controller", // not verified: manifest
        containers: [
          {
            name: "controller",
            image: "background-controller",
            args: [],
            locks: [
              {
                name: "kyverno-background-controller",
                style: "lease",
                identity: "{pod}",
                manager: "background-controller",
                seconds: 12,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "kyverno-reports-controller", // not verified: manifest
        containers: [
          {
            name: "controller",
            image: "reports-controller",
            args: [],
            locks: [
              {
                name: "kyverno-reports-controller",
                style: "lease",
                identity: "{pod}",
                manager: "reports-controller",
                seconds: 12,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "external-secrets",
    source: `external-secrets/external-secrets cmd/root.go; ${RUNTIME}`,
    namespace: "external-secrets",
    workloads: [
      {
        kind: "deployment",
        name: "external-secrets", // not verified: manifest
        containers: [
          {
            name: "external-secrets",
            image: "external-secrets",
            args: ["--enable-leader-election=true"],
            locks: [
              {
                name: "external-secrets-controller",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "external-secrets",
                seconds: 15,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "external-secrets-webhook", // not verified: manifest
        containers: [{ name: "webhook", image: "external-secrets", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "crossplane",
    source: `crossplane/crossplane cmd/crossplane/core/core.go; excerpt of the RBAC manager's command; ${RUNTIME}`,
    namespace: "crossplane-system",
    workloads: [
      {
        kind: "deployment",
        name: "crossplane", // not verified: manifest
        containers: [
          {
            name: "crossplane",
            image: "crossplane",
            args: [],
            locks: [
              {
                name: "crossplane-leader-election-core",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "crossplane",
                seconds: 60,
                log: "none",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "deployment",
        name: "crossplane-rbac-manager", // not verified: manifest
        containers: [
          {
            name: "crossplane",
            image: "crossplane",
            args: [],
            locks: [
              {
                name: "crossplane-leader-election-rbac",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "crossplane",
                seconds: 15,
                log: "none",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "cloudnative-pg",
    source: `cloudnative-pg/cloudnative-pg internal/cmd/manager/controller/controller.go, config/manager/manager.yaml; ${RUNTIME}`,
    namespace: "cnpg-system", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "cnpg-controller-manager", // not verified: the name's prefix, image
        containers: [
          {
            name: "manager",
            image: "cloudnative-pg",
            args: ["--leader-elect"],
            locks: [
              {
                name: "db9c8771.cnpg.io",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "manager",
                seconds: 15,
                log: "json",
              }, // not verified: seconds, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "strimzi",
    source:
      "strimzi/strimzi-kafka-operator install/cluster-operator/060-Deployment-strimzi-cluster-operator.yaml, cluster-operator/src/main/java/io/strimzi/operator/cluster/leaderelection/LeaderElectionManagerConfig.java",
    namespace: "kafka", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "strimzi-cluster-operator",
        containers: [
          {
            name: "strimzi-cluster-operator",
            image: "operator",
            args: [],
            locks: [
              {
                name: "strimzi-cluster-operator",
                style: "lease",
                identity: "{pod}",
                manager: "strimzi-cluster-operator",
                seconds: 15,
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "patroni",
    source:
      "patroni/patroni patroni/dcs/kubernetes.py; zalando/spilo postgres-appliance/scripts/configure_spilo.py; zalando/postgres-operator manifests/minimal-postgres-manifest.yaml; excerpt for the user agent",
    namespace: "default",
    workloads: [
      {
        kind: "statefulset",
        name: "acid-minimal-cluster", // not verified: manifest, which Zalando's operator generates
        containers: [
          {
            name: "postgres",
            image: "spilo-17",
            args: [],
            locks: [
              {
                name: "acid-minimal-cluster",
                style: "patroni",
                identity: "{host}",
                manager: "Patroni",
                seconds: 30,
                labels: { application: "spilo", "cluster-name": "acid-minimal-cluster" },
                log: "none",
              }, // not verified: seconds, labels
            ],
          },
        ],
      },
    ],
  },
  {
    project: "stolon",
    source: "sorintlab/stolon internal/store/k8s.go, internal/common/common.go; excerpt of the sentinel's main",
    namespace: "default",
    workloads: [
      {
        kind: "deployment",
        name: "stolon-sentinel", // not verified: manifest
        containers: [
          {
            name: "stolon-sentinel",
            image: "stolon",
            args: [],
            locks: [
              // The identity is the first four bytes of a UUID. Each sentinel also publishes its own in an annotation on its Pod.
              {
                name: "stolon-cluster-kube-stolon",
                style: "configmap",
                identity: "{hex8}",
                manager: "stolon-sentinel",
                seconds: 15,
                log: "klog",
              }, // not verified: the name's prefix, manager, log
            ],
          },
        ],
      },
      {
        kind: "statefulset",
        name: "stolon-keeper", // not verified: manifest
        containers: [{ name: "stolon-keeper", image: "stolon", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "flink",
    source:
      "apache/flink flink-kubernetes/src/main/java/org/apache/flink/kubernetes/{highavailability/KubernetesLeaderElectionHaServices,kubeclient/resources/KubernetesLeaderElector}.java",
    namespace: "flink",
    workloads: [
      {
        kind: "deployment",
        name: "basic-example", // not verified: manifest
        containers: [
          {
            name: "flink-main-container",
            image: "flink",
            args: [],
            locks: [
              // The record is in fabric8's dialect. Every contender logs its own identity when it starts, in a line of
              // Flink's and not of client-go's.
              {
                name: "basic-example-cluster-config-map",
                style: "configmap",
                identity: "{uuid}",
                manager: "flink",
                seconds: 15,
                labels: {
                  app: "basic-example",
                  "configmap-type": "high-availability",
                  type: "flink-native-kubernetes",
                },
                log: "none",
              }, // not verified: manager, labels
            ],
          },
        ],
      },
    ],
  },
  {
    project: "spring-cloud-kubernetes",
    source:
      "spring-cloud/spring-cloud-kubernetes spring-cloud-kubernetes-commons/src/main/java/org/springframework/cloud/kubernetes/commons/leader/{LeadershipController,LeaderProperties,LeaderUtils}.java, spring-cloud-kubernetes-fabric8-leader/src/main/java/org/springframework/cloud/kubernetes/fabric8/leader/Fabric8LeadershipController.java",
    namespace: "orders",
    workloads: [
      {
        // A library: the application and its role are invented.
        kind: "deployment",
        name: "orders",
        containers: [
          {
            name: "orders",
            image: "orders",
            args: [],
            locks: [
              {
                name: "leaders",
                style: "spring",
                role: "scheduler",
                identity: "{host}",
                manager: "Spring-Cloud-Kubernetes-Application",
                labels: { provider: "spring-cloud-kubernetes", kind: "leaders" },
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "pekko-management",
    source:
      "apache/pekko-management lease-kubernetes/src/main/scala/org/apache/pekko/coordination/lease/kubernetes/{AbstractKubernetesLease,LeaseActor,internal/NativeKubernetesApiImpl}.scala; excerpt of the cluster singleton's manager for the name and the identity",
    namespace: "shop",
    workloads: [
      {
        // A library: the application is invented, and its actor system is `cart`.
        kind: "deployment",
        name: "cart",
        containers: [
          {
            name: "cart",
            image: "cart",
            args: [],
            locks: [
              // The name ends with the path of the singleton's manager, stripped of its punctuation.
              {
                name: "cart-singleton-pekkocartsystemsingletonmanagercheckout",
                style: "pekko",
                identity: "cart@{ip}:17355",
                manager: "pekko-http",
                log: "none",
              }, // not verified: manager, the port
            ],
          },
        ],
      },
    ],
  },
  {
    project: "camel-kubernetes",
    source:
      "apache/camel components/camel-kubernetes/src/main/java/org/apache/camel/component/kubernetes/cluster/lock/{KubernetesLeadershipController,KubernetesLockConfiguration,LeaderInfo,impl/NativeLeaseResourceManager}.java",
    namespace: "integrations",
    workloads: [
      {
        // A library: the application is invented, and its group is `invoices`.
        kind: "deployment",
        name: "invoice-poller",
        containers: [
          {
            name: "integration",
            image: "invoice-poller",
            args: [],
            locks: [
              // Standbys ignore the times: the lock is held for as long as its holder is a Running and Ready Pod.
              {
                name: "leaders-invoices",
                style: "lease",
                identity: "{host}",
                manager: "fabric8-kubernetes-client",
                seconds: 15,
                labels: { provider: "camel" },
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "splunk-forwarder-operator",
    source: "openshift/splunk-forwarder-operator main.go; operator-framework/operator-lib leader/leader.go",
    namespace: "openshift-splunk-forwarder-operator",
    workloads: [
      {
        kind: "deployment",
        name: "splunk-forwarder-operator", // not verified: manifest
        containers: [
          {
            name: "splunk-forwarder-operator",
            image: "splunk-forwarder-operator",
            args: [],
            locks: [
              {
                name: "splunk-forwarder-operator-lock",
                style: "for-life",
                identity: "{pod}",
                manager: "splunk-forwarder-operator",
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "rancher",
    source: "rancher/wrangler pkg/leader/leader.go; rancher/rancher excerpts for the lock's name",
    namespace: "cattle-system",
    workloads: [
      {
        kind: "deployment",
        name: "rancher", // not verified: manifest
        containers: [
          {
            name: "rancher",
            image: "rancher",
            args: [],
            locks: [
              // No argument names the lock's namespace. The version that was read keeps a ConfigMap of the same name too.
              {
                name: "cattle-controllers",
                namespace: "kube-system",
                style: "lease",
                identity: "{host}",
                manager: "rancher",
                seconds: 45,
                log: "klog",
              }, // not verified: manager, log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "linkerd",
    source: "linkerd/linkerd2 policy-controller/runtime/src/lease.rs; excerpt of its caller for the identity",
    namespace: "linkerd",
    workloads: [
      {
        kind: "deployment",
        name: "linkerd-destination", // not verified: manifest
        containers: [
          { name: "linkerd-proxy", image: "proxy", args: [], locks: [] },
          { name: "destination", image: "controller", args: [], locks: [] },
          { name: "sp-validator", image: "controller", args: [], locks: [] },
          {
            name: "policy",
            image: "policy-controller",
            args: [],
            locks: [
              // The Deployment owns the Lease.
              {
                name: "policy-controller-write",
                style: "lease",
                identity: "{host}",
                manager: "policy-controller",
                seconds: 30,
                labels: {
                  "linkerd.io/control-plane-component": "destination",
                  "linkerd.io/control-plane-ns": "linkerd",
                },
                log: "none",
              },
            ],
          },
        ],
      },
    ],
  },
  {
    project: "tigera-operator",
    source: `tigera/operator cmd/main.go; projectcalico/calico charts/tigera-operator/templates/tigera-operator/02-tigera-operator.yaml; ${RUNTIME}`,
    namespace: "tigera-operator", // not verified: namespace
    workloads: [
      {
        kind: "deployment",
        name: "tigera-operator",
        hostNetwork: true,
        containers: [
          {
            name: "tigera-operator",
            image: "operator",
            args: [],
            locks: [
              // not verified: image
              {
                name: "operator-lock",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "operator",
                seconds: 15,
                log: "klog",
              }, // not verified: log
            ],
          },
        ],
      },
    ],
  },
  {
    project: "kubevirt",
    source:
      "kubevirt/kubevirt pkg/virt-controller/leaderelectionconfig/config.go; excerpt of virt-controller's application for the identity",
    namespace: "kubevirt",
    workloads: [
      {
        kind: "deployment",
        name: "virt-controller", // not verified: manifest
        containers: [
          {
            name: "virt-controller",
            image: "virt-controller",
            args: [],
            locks: [
              {
                name: "virt-controller",
                style: "lease",
                identity: "{host}",
                manager: "virt-controller",
                seconds: 15,
                log: "json",
              }, // not verified: manager, log
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "virt-handler", // not verified: manifest
        containers: [{ name: "virt-handler", image: "virt-handler", args: [], locks: [] }],
      },
    ],
  },
  {
    project: "k0s",
    source:
      "k0sproject/k0s pkg/component/controller/leaderelector/leasepool.go, pkg/leaderelection/client.go; excerpts for the lock's name and the invocation ID",
    namespace: "kube-system",
    workloads: [
      {
        // No Pod holds this lock, so the right answer is that none is identified.
        kind: "host",
        name: "k0scontroller",
        containers: [
          {
            name: "k0s",
            image: "k0s",
            args: [],
            locks: [
              {
                name: "k0s-endpoint-reconciler",
                namespace: "kube-node-lease",
                style: "lease",
                identity: "{hex32}",
                manager: "k0s",
                seconds: 60,
                log: "none",
              }, // not verified: manager
            ],
          },
        ],
      },
    ],
  },
  {
    project: "contour",
    source: `projectcontour/contour examples/contour/03-contour.yaml, changelogs/unreleased/4202-sunjayBhatia-minor.md; excerpt of the serve command's flags; ${RUNTIME}`,
    namespace: "projectcontour",
    workloads: [
      {
        kind: "deployment",
        name: "contour",
        containers: [
          {
            name: "contour",
            image: "contour",
            args: [],
            locks: [
              {
                name: "leader-elect",
                style: "lease",
                identity: "{host}_{uuid}",
                manager: "contour",
                seconds: 15,
                log: "klog",
              }, // not verified: seconds, log
            ],
          },
        ],
      },
      {
        kind: "daemonset",
        name: "envoy", // not verified: manifest
        containers: [
          { name: "shutdown-manager", image: "contour", args: [], locks: [] },
          { name: "envoy", image: "envoy", args: [], locks: [] },
        ],
      },
    ],
  },
];

// Leases that nobody campaigns for. `renews` says whether renewTime moves. A placeholder that stands in both `name` and
// `holder` has the same value in each. The names of clusters, volumes and states are invented.
export const NOT_ELECTIONS = [
  {
    project: "open-cluster-management",
    source: "open-cluster-management-io/ocm pkg/registration/hub/lease/controller.go",
    namespace: "cluster1",
    name: "managed-cluster-lease",
    holder: "managed-cluster-lease",
    renews: true,
    labels: { "open-cluster-management.io/cluster-name": "cluster1" }, // not verified: the label's key
    what: "heartbeat",
  },
  {
    // The holder is its only spec field, and unlocking removes it. The annotation app.terraform.io/lock-info describes the run.
    project: "terraform",
    source: "hashicorp/terraform internal/backend/remote-state/kubernetes/client.go",
    namespace: "default",
    name: "lock-tfstate-default-state",
    holder: "{uuid}",
    renews: false, // not verified: that the lock's ID is a UUID
    labels: {
      tfstate: "true",
      tfstateSecretSuffix: "state",
      tfstateWorkspace: "default",
      "app.kubernetes.io/managed-by": "terraform",
    },
    what: "mutex",
  },
  {
    // client-go's elector writes it, unopposed, so that only its name sets it apart from an election.
    project: "k0s",
    source: "k0sproject/k0s pkg/component/controller/controllersleasecounter.go, pkg/leaderelection/client.go",
    namespace: "kube-node-lease",
    name: "k0s-ctrl-{node}",
    holder: "{hex32}",
    seconds: 60,
    renews: true, // not verified: namespace, holder
    labels: {},
    what: "membership",
  },
  {
    project: "konnectivity",
    source:
      "kubernetes-sigs/apiserver-network-proxy pkg/server/leases/controller.go, cmd/server/app/options/options.go; excerpt of the server's command",
    namespace: "kube-system",
    name: "konnectivity-proxy-server-{uuid}",
    holder: "{uuid}",
    seconds: 30,
    renews: true,
    labels: { "k8s-app": "konnectivity-server" },
    what: "membership",
  },
  {
    // Its spec is empty. The beat is a time in an annotation.
    project: "kyverno",
    source: "kyverno/kyverno excerpt of the webhook controller",
    namespace: "kyverno",
    name: "kyverno-health",
    holder: "",
    renews: false,
    labels: { "app.kubernetes.io/name": "kyverno" }, // not verified: the label's value
    what: "heartbeat",
  },
  {
    // Named after the volume, and owned by its ShareManager.
    project: "longhorn",
    source: "longhorn/longhorn-manager excerpts of the share manager's controller and of its labels",
    namespace: "longhorn-system",
    name: "pvc-{uuid}",
    holder: "{node}",
    seconds: 7,
    renews: true,
    labels: { "longhorn.io/managed-by": "longhorn-manager", "longhorn.io/share-manager": "pvc-{uuid}" }, // not verified: the labels' keys
    what: "heartbeat",
  },
];
