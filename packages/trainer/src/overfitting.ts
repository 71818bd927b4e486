import type { RunConfig } from "./config/resolve.js";

/** Past this many passes over its data, a model has usually stopped learning the language and learns the text. */
const MANY_EPOCHS = 10;

export function epochsOf({ training }: RunConfig, samplesPerEpoch: number): number {
  return (training.steps * training.batchSize) / samplesPerEpoch;
}

export function overfittingNotice(config: RunConfig, samplesPerEpoch: number): string | undefined {
  const epochs = Math.round(epochsOf(config, samplesPerEpoch));
  if (epochs <= MANY_EPOCHS) return undefined;
  return (
    `This run reads the data ${epochs.toLocaleString("en-US")} times, so the model may learn it by heart. Give it more ` +
    "text or fewer --epochs, or afterwards use --checkpoint best, which has the lowest validation loss."
  );
}

/** Steps between validations. A run that may overfit validates each epoch, so that its best checkpoint is a good one. */
export function validationInterval(config: RunConfig, samplesPerEpoch: number, leastSteps: number): number {
  const { steps } = config.training;
  const usual = Math.max(leastSteps, Math.ceil(steps / 20));
  const epochs = epochsOf(config, samplesPerEpoch);
  const eachEpoch = Math.max(10, Math.ceil(steps / epochs));
  return config.logging.valEvery ?? (steps > usual && epochs > MANY_EPOCHS ? Math.min(usual, eachEpoch) : usual);
}
