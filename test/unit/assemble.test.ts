import { expect, test } from "vitest";
import { assembleLocks } from "../../src/lock/assemble.ts";
import { annotated, fenced, leaseObject, MARKER, marker, object, partOf, timeAt } from "./lock-samples.ts";

const PAIR = ["configmap+lease"];
const APART = ["configmap", "lease"];

const fence = (stored, role, style = "configmap+lease") => fenced(stored, marker(role, style));
const withLapsedRelease = (stored, style) => ({
  ...stored,
  annotations: { ...stored.annotations, [MARKER]: JSON.stringify(marker("releasing", style)) },
});
const free = { holderIdentity: "" };

test.each([
  ["renewed together", annotated(), leaseObject(), PAIR],
  ["on an Endpoints", annotated({}, "endpoints"), leaseObject(), ["endpoints+lease"]],
  ["released together", annotated(free), leaseObject(free), PAIR],
  ["a lease duration apart", annotated({ renewTime: timeAt(-15) }), leaseObject(), PAIR],
  ["short-lived, 10 s apart", annotated({ leaseDurationSeconds: 4, renewTime: timeAt(-10) }), leaseObject(), PAIR],
  ["a leftover annotation", annotated({ renewTime: timeAt(-16) }), leaseObject(), APART],
  ["a leftover Lease", annotated(), leaseObject({ renewTime: timeAt(-16) }), APART],
  ["two holders", annotated(), leaseObject({ holderIdentity: "web-1" }), APART],
  ["never renewed", annotated(free), object("lease"), APART],
  ["two names", annotated(), leaseObject({}, { name: "other" }), APART],
  ["two namespaces", annotated(), leaseObject({}, { namespace: "other" }), APART],
  ["both fenced", fence(annotated(), "fenced"), fence(leaseObject(), "fenced"), PAIR],
  ["killed between its fences", fence(annotated(), "releasing"), leaseObject(), PAIR],
  ["the Lease alone still fenced", annotated(free), fence(leaseObject(), "releasing"), PAIR],
  ["a reserved Lease of the same name", annotated(free), fence(leaseObject(), "reserved", "lease"), APART],
  ["source and target", fence(annotated(), "fenced", "configmap"), fence(leaseObject(), "reserved", "lease"), APART],
  ["a lapsed release of one half", withLapsedRelease(annotated(), "configmap"), leaseObject(), PAIR],
  ["beside a for-life lock", fence(annotated(), "releasing", "for-life"), leaseObject(), ["for-life", "lease"]],
])("halves: %s", (_, first, second, styles) => {
  const stylesOf = (objects) => assembleLocks(objects).map(({ style }) => style);
  expect(stylesOf([first, second]).sort()).toEqual(styles);
  expect(stylesOf([second, first]).sort()).toEqual(styles);
});

test("a pair goes by its annotated half, which comes first, and a Lease joins only one", () => {
  const locks = assembleLocks([leaseObject(), annotated(), annotated({}, "endpoints")]);
  expect(locks.map(({ kind, parts }) => [kind, parts.map((part) => part.object.kind)])).toEqual([
    ["configmap", ["configmap", "lease"]],
    ["endpoints", ["endpoints"]],
  ]);
});

test("locks are sorted by namespace and name, without the objects that are none", () => {
  const at = (namespace, name) => leaseObject({}, { namespace, name });
  const objects = [at("b", "a"), at("a", "z"), at("kube-node-lease", "web-0"), object("configmap"), at("a", "y")];
  expect(assembleLocks(objects).map(({ namespace, name }) => `${namespace}/${name}`)).toEqual(["a/y", "a/z", "b/a"]);
});

const entry = (offsetS, field) => ({ time: timeAt(offsetS), fieldsV1: { "f:spec": { [field]: {} } } });

test.each([
  ["the server's, over a skewed elector's", [entry(-5, "f:renewTime")], -5],
  ["that of the renewal, not of a later edit", [entry(-5, "f:renewTime"), entry(9, "f:strategy")], -5],
  ["the elector's, where the server kept none", [{}], 0],
])("the time of a renewal is %s", (_, managedFields, offsetS) => {
  expect(partOf(leaseObject({}, { managedFields })).renewedAtMs).toBe(Date.parse(timeAt(offsetS)));
});
