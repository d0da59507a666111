/** Extension API servers load admission policies too, and must be able to list the kind of each one's parameter. */

import type { V1APIService, V1Service } from "@kubernetes/client-node";
import { uniqueBy } from "../lock/groups.ts";
import { keyOf, type Named } from "../lock/object.ts";
import { can } from "./access.ts";
import type { Api } from "./api.ts";
import { ClusterError, type Gates } from "./cluster.ts";
import { all, find } from "./objects.ts";
import { list } from "./reads.ts";
import type { ResourceKind } from "./resources.ts";

export async function extensionServers(api: Api): ReturnType<Gates["extensionServers"]> {
  const services = (await all<V1APIService>(api, "apiservice")).flatMap(({ spec }) =>
    spec?.service ? { namespace: spec.service.namespace ?? "", name: spec.service.name ?? "" } : [],
  );
  const accounts = await Promise.all(uniqueBy(services, keyOf).map((service) => accountsBehind(api, service)));
  const servers = uniqueBy(accounts.flat(), keyOf).map(async (account) => {
    const may = async (verb: string, kind: ResourceKind) => {
      const answer = await can(api, { verb, kind, namespace: "" }, account);
      if (answer === undefined)
        throw new ClusterError("forbidden", "you are not allowed to create subjectaccessreviews");
      return answer;
    };
    if (!(await may("list", "policy"))) return [];
    return {
      ...account,
      mayListAccounts: (await may("list", "serviceaccount")) && (await may("watch", "serviceaccount")),
    };
  });
  return (await Promise.all(servers)).flat();
}

async function accountsBehind(api: Api, service: Named): Promise<Named[]> {
  const { namespace } = service;
  const labels = Object.entries((await find<V1Service>(api, "service", service))?.spec?.selector ?? {});
  if (labels.length === 0) return [];
  const { items } = await list(api, "pod", { namespace, labelSelector: labels.map((label) => label.join("=")).join() });
  return items.map(({ serviceAccount }) => ({ namespace, name: serviceAccount }));
}
