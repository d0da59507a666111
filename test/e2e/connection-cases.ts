import { minorOf } from "../bed/binaries.ts";
import type { Cluster } from "../bed/control-plane.ts";

/** A setting in which kubectl and the plugin are each asked for Leases. File names start at its own folder. */
export interface Case {
  /** The file `config`, or the fields in which it differs from the usual one. */
  config?: string | Entries;
  files?: Record<string, string>;
  flags?: string;
  env?: NodeJS.ProcessEnv;
  /** With a service account's files where a Pod has them. */
  inPod?: boolean;
  /** `USER [as USER] in NAMESPACE` for both, or else what the plugin says when both fail. */
  sees: string | RegExp;
}

interface Entries {
  cluster?: string;
  user?: string;
  context?: string;
}

export interface Places {
  /** The API server under `/k8s/clusters/c-1`. */
  prefixed: string;
  /** An HTTP proxy, which alone knows the way to `BEHIND_PROXY`. */
  proxy: string;
}

export const BEHIND_PROXY = "api.invalid:6443";
const EXEC_VERSION = "client.authentication.k8s.io/v1";
export const EXEC = `exec: {apiVersion: ${EXEC_VERSION}, command: ./plugin, interactiveMode: Never}`;
const CA = "certificate-authority: ca.crt";
const CERTIFICATE = "client-certificate: client.crt, client-key: client.key";
const ADMIN = "admin in audited-a";
const SECOND = "second in audited-a";

export function kubeconfig({ server, token }: Cluster, { cluster, user, context }: Entries = {}): string {
  return `apiVersion: v1
kind: Config
current-context: main
contexts:
- {name: main, context: {${context ?? "cluster: main, user: main, namespace: audited-a"}}}
- {name: other, context: {cluster: other, user: other, namespace: audited-b}}
clusters:
- {name: main, cluster: {${cluster ?? `server: "${server}", ${CA}`}}}
- {name: other, cluster: {server: "${server}", ${CA}}}
users:
- {name: main, user: {${user ?? `token: ${token}`}}}
- {name: other, user: {token: ${token}-2}}
`;
}

/** Like a real one, it reads its input and needs to be told the version. */
export function execPlugin(status: object): string {
  const credential = JSON.stringify({ kind: "ExecCredential", apiVersion: EXEC_VERSION, status });
  return `#!/bin/sh\ncat\ntest -n "$KUBERNETES_EXEC_INFO" && printf %s '${credential}'\n`;
}

export function cases(bed: Cluster, keyPair: { crt: string; key: string }): Record<string, (at: Places) => Case> {
  const { server, token } = bed;
  const usual = kubeconfig(bed);
  const second = `${token}-2`;
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const here = `server: "${server}"`;
  const farAway = `server: "https://${BEHIND_PROXY}", tls-server-name: kubernetes, ${CA}`;
  const certificateData = `client-certificate-data: ${base64(keyPair.crt)}, client-key-data: ${base64(keyPair.key)}`;
  const plugin = { plugin: execPlugin({ token: second }) };
  const user =
    (fields: string, sees: Case["sees"], more = {}) =>
    () => ({ config: { user: fields }, sees, ...more });
  const cluster =
    (fields: string, sees: Case["sees"], more = {}) =>
    () => ({ config: { cluster: fields }, sees, ...more });
  const file =
    (config: string, sees: Case["sees"], more = {}) =>
    () => ({ config, sees, ...more });
  const flags = (given: string, sees: Case["sees"]) => () => ({ flags: given, sees });

  return {
    "two current contexts": file(usual, ADMIN, {
      env: { KUBECONFIG: "config:late" },
      files: { late: "current-context: other" },
    }),
    "a name in two files, after a missing and an empty one": file(usual, ADMIN, {
      env: { KUBECONFIG: "absent:empty::config:late" },
      files: { empty: "", late: kubeconfig(bed, { user: `token: ${second}` }) },
    }),
    "a path in the second file": file(usual, SECOND, {
      env: { KUBECONFIG: "sub/config:config" },
      files: { "sub/config": "users: [{name: main, user: {tokenFile: my token}}]", "sub/my token": second },
    }),
    "an unrelated cluster without a server": file(usual.replace("clusters:", "$&\n- {name: x, cluster: {}}"), ADMIN),
    "a repeated key": file(`${usual}current-context: other\n`, "second in audited-b"),
    "CRLF, a byte-order mark and comments": file(`\ufeff# Mine\n${usual}`.replaceAll("\n", " # note\r\n"), ADMIN),
    "anchors and merge keys": file(
      usual
        .replace("context: {cluster: main", "context: &a {cluster: main")
        .replace("cluster: other, user: other", "<<: *a"),
      "admin in audited-b",
      { flags: "--context other" },
    ),
    "JSON with tabs": file(
      JSON.stringify(
        {
          "current-context": "c",
          contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
          clusters: [{ name: "c", cluster: { server, "certificate-authority-data": base64(bed.ca) } }],
          users: [{ name: "u", user: { token } }],
        },
        null,
        "\t",
      ),
      "admin in default",
    ),

    "an absolute tokenFile": user('tokenFile: "FOLDER/token"', SECOND),
    "a tokenFile beside a token": user(`token: ${token}, tokenFile: token`, SECOND),
    "a wrong token": user("token: s3cret", /Unauthorized/),
    "certificate files": user(CERTIFICATE, "certified in audited-a"),
    "certificate data beside a token": user(`${certificateData}, token: ${token}`, "certified in audited-a"),
    impersonation: user(
      `token: ${token}, as: josé, as-uid: u1, as-groups: [a, "system:masters"], as-user-extra: {x.io/k: [v, w]}`,
      "admin as josé in audited-a",
    ),
    "an exec plugin's token": user(EXEC, SECOND, { files: plugin }),
    "an exec plugin's certificate": user(EXEC, "certified in audited-a", {
      files: { plugin: execPlugin({ clientCertificateData: keyPair.crt, clientKeyData: keyPair.key }) },
    }),
    "a token beside an exec plugin": user(`token: ${token}, ${EXEC}`, ADMIN, { files: plugin }),
    "an exec plugin that fails": user(EXEC, /log in first/, {
      files: { plugin: "#!/bin/sh\necho log in first >&2; false" },
    }),
    "an exec plugin that is missing": user(EXEC.replace("}", ", installHint: Get it here}"), /Get it here/),
    "a context without a user": () => ({
      config: { context: "cluster: main" },
      flags: `--token ${token}`,
      sees: "admin in default",
    }),

    "an unknown authority, despite NODE_TLS_REJECT_UNAUTHORIZED": cluster(here, /^error: .*unknown authority\n$/, {
      env: { NODE_TLS_REJECT_UNAUTHORIZED: "0" },
    }),
    "a path prefix": (at) => ({ config: { cluster: `server: "${at.prefixed}", ${CA}` }, sees: ADMIN }),
    "proxy-url": (at) => ({ config: { cluster: `${farAway}, proxy-url: "${at.proxy}"` }, sees: ADMIN }),
    HTTPS_PROXY: (at) => ({
      config: { cluster: farAway },
      env: { HTTPS_PROXY: at.proxy, NO_PROXY: "x.invalid" },
      sees: ADMIN,
    }),
    "HTTPS_PROXY and a server on loopback": (at) => ({ env: { HTTPS_PROXY: at.proxy }, sees: ADMIN }),

    "--cluster": cluster(here, ADMIN, { flags: "--cluster other" }),
    "--cluster that is missing": flags("--cluster absent", /no cluster "absent"/),
    "--user and -n": flags("--user other -n audited-b", "second in audited-b"),
    "--user that is missing": flags(`--user absent --token ${token}`, /no user "absent"/),
    "--cluster and --user without a context": file(usual.replace("current-context: main", ""), "second in default", {
      flags: "--cluster main --user other",
    }),
    "flags alone": file("", "admin in default", {
      flags: `-s ${server} --certificate-authority ca.crt --token=${token}`,
    }),
    "flags in place of missing entries": () => ({
      config: { context: "cluster: gone, user: gone" },
      flags: `--server ${server} --insecure-skip-tls-verify --token ${token}`,
      sees: "admin in default",
    }),
    "--server drops the kubeconfig's tls-server-name": cluster(`${here}, ${CA}, tls-server-name: wrong`, ADMIN, {
      flags: `--server=${server}`,
    }),
    "--tls-server-name": flags("--tls-server-name wrong", /wrong/),
    "--certificate-authority over insecure-skip-tls-verify": cluster(
      `${here}, insecure-skip-tls-verify: true`,
      /unknown authority/,
      {
        flags: "--certificate-authority client.crt",
      },
    ),
    "--insecure-skip-tls-verify over an authority": cluster(`${here}, certificate-authority: client.crt`, ADMIN, {
      flags: "--insecure-skip-tls-verify=true",
    }),
    "--insecure-skip-tls-verify taken back": cluster(here, /unknown authority/, {
      flags: "--insecure-skip-tls-verify --insecure-skip-tls-verify=false",
    }),
    "--token over a token": flags(`--token ${second}`, SECOND),
    "--token beside a tokenFile": user("tokenFile: token", SECOND, { flags: `--token ${token}` }),
    "--token over an exec plugin": user(EXEC, ADMIN, { files: plugin, flags: `--token ${token}` }),
    "--token beside a certificate": user(CERTIFICATE, "certified in audited-a", { flags: `--token ${token}` }),
    "--client-certificate": flags("--client-certificate client.crt --client-key client.key", "certified in audited-a"),
    "--client-certificate beside certificate data": user(certificateData, /sets both client-certificate/, {
      flags: "--client-certificate client.crt --client-key client.key",
    }),
    "--password beside a token": flags("--username me --password s3cret", /both a token and a password/),
    "--as, --as-uid and --as-group": user(
      `token: ${token}, as: x, as-uid: x, as-groups: [x]`,
      "admin as bo in audited-a",
      {
        flags: "--as bo --as-uid u2 --as-group a,b --as-group=system:masters",
      },
    ),
    "--as keeps the kubeconfig's groups": user(
      `token: ${token}, as: x, as-groups: ["system:masters"]`,
      "admin as bo in audited-a",
      {
        flags: "--as bo",
      },
    ),
    "--as-group without --as": flags("--as-group a", /without as/),
    "empty flags, and those that choose nothing": flags(
      `--token= --as= --user= --request-timeout 0 -v1${minorOf(bed.version) < 26 ? "" : " --disable-compression"}`,
      ADMIN,
    ),

    "a Pod's account": file("", "second in audited-b", { inPod: true }),
    "a Pod with --token and -n": file("", ADMIN, { inPod: true, flags: `--token ${token} -n audited-a` }),
    "a Pod with a kubeconfig": () => ({
      config: { context: "cluster: main, user: main" },
      inPod: true,
      sees: "admin in audited-b",
    }),
    "a Pod with --server": file("", /anonymous/, { inPod: true, flags: `-s ${server} --certificate-authority ca.crt` }),
  };
}
