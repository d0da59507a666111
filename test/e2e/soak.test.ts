import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane } from "../bed/control-plane.ts";
import { withPolicy } from "../bed/policy.ts";
import { soak } from "../soak/soak.ts";

describe.concurrent("the soak", () => {
  let plane;
  afterAll(() => plane?.stop());
  beforeAll(async () => {
    plane = await withPolicy(await startControlPlane());
  });

  test.for([5, 28])("passes seed %d", { timeout: 480_000 }, async (seed) => {
    expect(await soak(seed, plane, () => {})).toBeUndefined();
  });
});
