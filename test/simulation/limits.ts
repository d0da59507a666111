/**
 * Everything that the judge lets pass. Each is counted. An excuse covers one leader, until it renews or stops. A fence is
 * unattended if its run has ended, or was paused or cut off within the last lease.
 */
export const LIMITS = {
  failover: "the election's own: a standby took over after L",
  wipe: "the election's own: another elector emptied the record",
  /** The garbage collector or the upgrade did. */
  deleted: "the election's own: someone else deleted the lock",
  plainRelease: "the election's own: an unfenced release after L",
  /** Only one that goes by its own L. */
  lapsedFence: "the election's own: a standby entered an unattended release fence",
  /** The fence ended while the leader was past P + R. */
  stalledRelease: "a stalled release-on-cancel outlasted a release",
  /** And the plugin had not read the intruder's record. */
  fallenFence: "an unattended migration fence fell, without the policy",
  unwatchedDeletion: "the forced deletion of a for-life owner that the run never saw passed for absence",
  /** No run saw it vanish before writing the marker that lists it, and the run that opened the lock never saw it. */
  deletedBetweenRuns:
    "a displaced for-life owner, deleted by force between two runs, outlived its grace period and 10 s",
  hiddenDeletion: "a Pod that no gate listed ran on after its forced deletion, under a lock that could not be traced",
  /** Still after its grace period and 10 s. */
  staleReady: "a deleted for-life owner ran on under a dead kubelet, whose Node was still Ready",
  afterAbort: "--abort removed a gate whose rollout had stood still for 30 s, and went on later",
  lateRollout: "a rollout began between the last look at a workload and the lifting of its gate",
  hiddenMerge: "the job of a lock that no run could trace moved under the shared one",
  unenforced: "a run removed a gate whose policy had vanished, and failed",
  /** One of the two leaders has had one since it last stopped leading. A run that saw it must still not report success. */
  leak: "admission let a write through that it should have denied",
  unseenOwner: "a for-life lock came and went, under a running owner, before any run read it",
  /** A namesake in the lock's own namespace. An overlap still fails. */
  onlyCandidate: "the only candidate that narrow rights show was evicted",
} as const;

export type Limit = keyof typeof LIMITS;
