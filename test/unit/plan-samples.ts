const NAMES = {
  "run the": "run-upgrade",
  "wait until": "follow-rollout",
  " to end": "prove",
  " as stopped": "accept",
  "for a successor": "confirm",
  "keep the old lock": "guard",
};

/** One word for each step of a plan. */
export function stepsOf(plan): string {
  const nameOf = (step) => NAMES[Object.keys(NAMES).find((words) => step.includes(words))] ?? step.split(" ")[0];
  return plan.map(nameOf).join(" ");
}
