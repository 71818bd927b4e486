import { type Step, stepsOf } from "./definition.js";
import { libraryNormalizer } from "./library.js";

export type Normalize = (text: string) => string;

export function createNormalizer(stage: Step | null): Normalize {
  const steps = stepsOf(stage).map(libraryNormalizer);
  return (text) => steps.reduce((result, step) => (result === "" ? "" : step(result)), text);
}
