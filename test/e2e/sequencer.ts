import { BaseSequencer, type TestSpecification } from "vitest/node";

const FILES_BETWEEN_ROLLOUTS = 3;

/**
 * Keeps the processor busy to the end. By default each project's files run together, which leaves the rollouts
 * for last, and those mostly wait.
 */
export class MixingSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    const of = (name: string) => sorted.filter(({ project }) => project.name === name);
    const [endToEnd, rollouts] = [of("e2e"), of("rollouts")];
    const others = sorted.filter((file) => !endToEnd.includes(file) && !rollouts.includes(file));
    const mixed = rollouts.flatMap((file) => [file, ...endToEnd.splice(0, FILES_BETWEEN_ROLLOUTS)]);
    return [...others, ...mixed, ...endToEnd];
  }
}
