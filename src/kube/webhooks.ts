/** The admission webhooks that a write to a lock goes through. */

import type { V1LabelSelector, V1ValidatingWebhookConfiguration } from "@kubernetes/client-node";
import type { LockObject } from "../lock/object.ts";
import type { Api } from "./api.ts";
import type { Webhook } from "./cluster.ts";
import type { WireObject } from "./decode.ts";
import { all, find } from "./objects.ts";
import { covers, resourceOf } from "./resources.ts";

export async function webhooksOn(
  api: Api,
  { kind, namespace, labels }: Pick<LockObject, "kind" | "namespace" | "labels">,
) {
  const { group, resource } = resourceOf(kind);
  const home = await find<WireObject>(api, "namespace", { namespace: "", name: namespace });
  const found = (["mutatingwebhookconfiguration", "validatingwebhookconfiguration"] as const).map(async (type) =>
    (await all<V1ValidatingWebhookConfiguration>(api, type)).flatMap(({ metadata, webhooks = [] }) =>
      webhooks
        .filter((it) => selects(it.namespaceSelector, home?.metadata?.labels) && selects(it.objectSelector, labels))
        .filter(({ rules }) =>
          rules?.some(
            (it) =>
              covers(it.apiGroups, group) &&
              covers(it.resources, resource, "*/*") &&
              covers(it.operations, "UPDATE", "CREATE"),
          ),
        )
        .map(({ name }): Webhook => ({ name, configuration: `${type}/${metadata?.name}` })),
    ),
  );
  return (await Promise.all(found)).flat();
}

function selects(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector = {},
  labels: Record<string, string> = {},
) {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const isIn = key in labels && (values?.includes(labels[key] ?? "") ?? true);
      return isIn === (operator === "In" || operator === "Exists");
    })
  );
}
