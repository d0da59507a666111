import { describe, expect } from "vitest";
import { ELECTION_ANNOTATION, identityOf, microTime, wholeSecondTime } from "../bed/locks.ts";
import { exits, fenced, row } from "./checks.ts";
import { test } from "./fixture.ts";

const times = (format) => ({ acquireTime: format(new Date()), renewTime: format(new Date()) });
const pythonTime = (time) => microTime(time).replace("T", " ").replace("Z", "");
const go = { leaseDurationSeconds: 3600, leaderTransitions: 3 };

/** How each library spells an hour-long record. Its electors misread or reject any other spelling. */
const DIALECTS = [
  { library: "client-go", kind: "ConfigMap", fields: () => ({ ...go, ...times(wholeSecondTime) }) },
  { library: "client-go", kind: "Endpoints", fields: () => ({ ...go, ...times(wholeSecondTime) }) },
  { library: "Istio", kind: "ConfigMap", fields: () => ({ ...go, holderKey: "default", ...times(wholeSecondTime) }) },
  { library: "the Java client", kind: "Endpoints", fields: () => ({ ...go, ...times((time) => time.toISOString()) }) },
  { library: "C#", kind: "ConfigMap", fields: () => ({ ...go, ...times(microTime) }) },
  {
    library: "fabric8 before 6.13",
    kind: "ConfigMap",
    fields: () => ({ leaseDuration: 3600, leaderTransitions: 3, ...times(microTime) }),
    open: { leaseDuration: 1 },
  },
  {
    library: "fabric8",
    kind: "ConfigMap",
    fields: () => ({ leaseDuration: "PT1H", leaderTransitions: 3, ...times(microTime) }),
    open: { leaseDuration: "PT1S" },
  },
  {
    library: "Python",
    kind: "ConfigMap",
    fields: () => ({ leaseDurationSeconds: "3600", ...times(pythonTime) }),
    open: { leaseDurationSeconds: "1", renewTime: expect.stringMatching(/^[\d-]{10} [\d:]{8}\.\d{6}$/) },
  },
];

const typesOf = (record) => Object.fromEntries(Object.entries(record).map(([key, value]) => [key, typeof value]));

describe.concurrent("an annotation is read, fenced and opened in the dialect", () => {
  test.for(DIALECTS)("of $library on $kind", async ({ kind, fields, open }, { bed }) => {
    const pod = await bed.workloads.pod();
    const record = { holderIdentity: identityOf(pod), ...fields() };
    const text = JSON.stringify(record).replace('"leaseDuration":3600', "$&.000000000");
    await bed.locks.annotated(kind, "op", text);
    expect(await row(bed, "op")).toMatchObject({
      style: kind.toLowerCase(),
      state: "Held",
      holder: { identity: record.holderIdentity, pod: { name: pod.metadata.name } },
      leaseDurationSeconds: 3600,
    });

    const release = bed.spawn("release op --evict --force --wait=false");
    await fenced(bed, release, kind, "op");
    expect(typesOf(await bed.locks.record(kind, "op"))).toMatchObject(typesOf(record));
    // Flink takes itself for the leader if its identity is anywhere in the annotation.
    expect((await bed.locks.get(kind, "op")).metadata.annotations[ELECTION_ANNOTATION]).not.toContain(
      record.holderIdentity,
    );

    await bed.workloads.endPod(pod);
    exits(0, await release.finished());
    const opened = await bed.locks.record(kind, "op");
    expect(opened).toMatchObject({ holderIdentity: "", ...(open ?? { leaseDurationSeconds: 1 }) });
    expect(typesOf(opened)).toEqual(typesOf(record));
    expect(opened.leaderTransitions ?? 0).toBeGreaterThanOrEqual(record.leaderTransitions ?? 0);
  });
});
