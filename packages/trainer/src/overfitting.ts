import type { RunConfig } from "./config/resolve.js";

/** Past this many passes over its data, a model has usually stopped learning the language and learns the text. */
const MANY_EPOCHS = 10;

export function epochsOf({ training }: RunConfig, trainingTokens: number): number {
  return (training.steps * training.batchSize * training.seqLength) / trainingTokens;
}

export function overfittingNotice(config: RunConfig, trainingTokens: number): string | undefined {
  const epochs = Math.round(epochsOf(config, trainingTokens));
  if (epochs <= MANY_EPOCHS) return undefined;
  return (
    `This run reads the data ${epochs.toLocaleString("en-US")} times, so the model may learn it by heart. Give it more ` +
    "text or fewer --epochs, or afterwards use --checkpoint best, which has the lowest validation loss."
  );
}

/** Steps between validations. A run that may overfit validates each epoch, so that its best checkpoint is a good one. */
export function validationInterval(config: RunConfig, trainingTokens: number): number {
  const { steps } = config.training;
  const usual = Math.max(100, Math.ceil(steps / 20));
  const epochs = epochsOf(config, trainingTokens);
  const eachEpoch = Math.max(10, Math.ceil(steps / epochs));
  return config.logging.valEvery ?? (steps > usual && epochs > MANY_EPOCHS ? Math.min(usual, eachEpoch) : usual);
}
