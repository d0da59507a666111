/** The two locks of a move, `old` and `new`, for the tests of `src/plan/migrate`. */

import { libraryNamed } from "../../src/lock/library.ts";
import { historyOf, idNamed, leader, lockNamed, rolloutOf } from "./history-samples.ts";
import { annotated, fenced, forLifeObject, leaseObject, marker } from "./lock-samples.ts";

export const [JAVA, PYTHON] = ["java", "python"].map(libraryNamed);

export const ASKED = {
  ...{ reserveOnly: false, now: false, evict: false, unseal: false, abort: false, goesBack: false },
  successorWaitMs: 30_000,
  graceMs: 0,
};

export const moveOf = (fields = {}) => ({
  source: idNamed("old"),
  target: idNamed("new"),
  rollout: rolloutOf(),
  ...fields,
});

const SAMPLES = { lease: leaseObject, configmap: annotated, "for-life": forLifeObject };

/** A lock's history in each of the states that a migration meets. Its partner has the same style. */
function statesOf(name, partnerName) {
  const history = (stored, { style = "lease", rules = {}, ...fields }) =>
    historyOf(lockNamed(name, style, stored), { ...fields, rules: { command: "migrate", ...rules } });
  const sample = ({ style = "lease" }) => SAMPLES[style]();
  const marked =
    (role) =>
    ({ noted = {}, ...fields } = {}) => {
      const { style = "lease" } = fields;
      const fence = marker(role, style, { displaced: [], partner: idNamed(partnerName, style), ...noted });
      return history(fenced(sample(fields), fence), { fencedByUs: fence.id === "run1", ...fields });
    };
  return {
    missing: (fields = {}) => history(undefined, { durationS: undefined, ...fields }),
    stored: (stored, fields = {}) => history(stored, fields),
    held: ({ by = {}, ...fields } = {}) => history(sample(fields), { leaders: [leader(by)], ...fields }),
    opened: (fields = {}) =>
      history(leaseObject({ holderIdentity: "" }), { opening: { deposed: [], isUntouched: true }, ...fields }),
    reserved: marked("reserved"),
    fenced: marked("fenced"),
    sealed: marked("sealed"),
  };
}

export const old = statesOf("old", "new");
export const next = statesOf("new", "old");

export const RENEWING = { by: { wrote: true } };
export const FOR_LIFE = { style: "for-life" };
export const ANNOTATION = { style: "configmap" };
