/** Whole objects as the server sends them, for the kinds that we rarely need. */

import type { Named } from "../lock/object.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import { pathOf, type ResourceKind } from "./resources.ts";
import type { Request } from "./transport.ts";

export async function find<Body>(api: Api, kind: ResourceKind, { namespace, name }: Named): Promise<Body | undefined> {
  const reply = await api.send({ method: "GET", path: pathOf(kind, namespace, name) });
  return isNotFound(reply) ? undefined : bodyOf<Body>(reply);
}

export async function all<Item>(
  api: Api,
  kind: ResourceKind,
  namespace?: string,
  query?: Request["query"],
): Promise<Item[]> {
  const request = { path: pathOf(kind, namespace), query };
  return (await api.json<{ items?: Item[] }>({ method: "GET", ...request })).items ?? [];
}

/** Takes an object that is there already, or has gone already, for success. */
export async function seeTo(api: Api, request: Request): Promise<void> {
  const reply = await api.send(request);
  if (reply.status >= 300 && reply.status !== 409 && !isNotFound(reply)) throw errorOf(reply);
}
