/** A program that elects as operator-lib's `leader.Become` does: it creates a ConfigMap, and never looks again. */

import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Api, ApiError } from "../api.ts";
import { Locks } from "../locks.ts";

const RETRY_MS = 500;

const [namespace = "", name = ""] = process.argv.slice(2);
const api = new Api(JSON.parse(process.env.CLUSTER ?? ""));
const locks = new Locks(api, namespace);
const pod = await api.get({ kind: "Pod", metadata: { namespace, name: hostname() } });

async function take(): Promise<boolean> {
  try {
    await locks.forLife(name, pod);
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 409) return false;
    throw error;
  }
}

const wasRestarted = (await locks.get("ConfigMap", name))?.metadata.ownerReferences?.[0]?.name === hostname();
while (!wasRestarted && !(await take())) await sleep(RETRY_MS);
console.log("became the leader");
setInterval(() => {}, 60_000);
