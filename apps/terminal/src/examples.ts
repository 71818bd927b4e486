import { printable } from "./format.js";

interface DataSummary {
  readonly train: number;
  readonly validation: number;
  readonly test: number;
  /** The first example, with its learnt spans marked. */
  readonly shown: string;
}

/** As comments, so that a dry run's output is still a config file. */
export function formatExamples({ train, validation, test, shown }: DataSummary): string {
  return `# examples: ${train} training, ${validation} validation, ${test} test\n# the first: ${printable(shown)}\n`;
}
