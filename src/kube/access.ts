import type { Named } from "../lock/object.ts";
import type { Api } from "./api.ts";
import type { Right } from "./cluster.ts";
import { type ResourceKind, resourceOf } from "./resources.ts";

/** Asks the server's own authorizer. A review stores nothing. */
export async function can(
  api: Api,
  { kind, ...right }: Omit<Right, "kind"> & { kind: ResourceKind },
  account?: Named,
): Promise<boolean | undefined> {
  const review = account ? "subjectaccessreviews" : "selfsubjectaccessreviews";
  const subject = account && {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ["system:serviceaccounts", `system:serviceaccounts:${account.namespace}`, "system:authenticated"],
  };
  const { status, body } = await api.send({
    method: "POST",
    path: `/apis/authorization.k8s.io/v1/${review}`,
    body: { spec: { resourceAttributes: { ...resourceOf(kind), ...right }, ...subject } },
  });
  return status < 300 ? (body as { status?: { allowed?: boolean } } | undefined)?.status?.allowed : undefined;
}
