// After fine-tuning on labels: a probe at each of the model's exits learns them too.
import { join } from "node:path";
import { formatCount } from "@offramp/base";
import type { ExampleSplit } from "@offramp/data";
import { baseBeside, choicesOf, identifyBase, locateModel } from "@offramp/models";
import type { PromptAssessment } from "@offramp/report";
import type { ParsedFinetuning } from "../config/finetuning.js";
import type { RunHooks } from "../hooks.js";
import { type Case, textOf } from "./answerer.js";
import { assessPromptExits, startOf } from "./assess.js";
import { leastHeldOut, usualDisagreement } from "./calibrate.js";

interface Taught {
  readonly folder: string;
  readonly step: number;
  readonly depth: number;
  readonly layers: readonly number[];
  readonly split: ExampleSplit;
  readonly settings: ParsedFinetuning;
}

export const disagreementOf = ({ calibration }: ParsedFinetuning): number =>
  calibration.answerDisagreement ?? usualDisagreement({ kind: "choices" });

/** Each different prompt once, as a caller of `choose` would give it. */
function casesOf({ labels, labelled }: ExampleSplit, side: "train" | "validation"): Map<string, Case> {
  const all = labelled[side].map(({ asked, reply, format }, at): Case => {
    // The model remembers a system text that all the examples share, and puts it first itself.
    const texts = asked.slice(labels?.system === undefined ? 0 : 1).map(({ content }) => content);
    const names = [`Example ${at + 1}`];
    return { prompt: format === "chat" ? asked : texts.join("\n\n"), label: reply.trim(), names };
  });
  const usable = all.filter(({ prompt }) => prompt.length > 0 && textOf(prompt).trim() !== "");
  return new Map(usable.map((one) => [JSON.stringify(one.prompt), one]));
}

/** Undefined, after a notice, if too few examples were held out. */
export async function exitsFromLabels(taught: Taught, hooks: RunHooks): Promise<PromptAssessment | undefined> {
  const { split, settings, ...run } = taught;
  const { backend, device, threads, cacheDir, calibration } = settings;
  const disagreement = disagreementOf(settings);
  const choices = split.labels ? choicesOf(split.labels) : [];
  const trained = casesOf(split, "train");
  const heldOut = [...casesOf(split, "validation")].flatMap(([key, one]) => (trained.has(key) ? [] : one));
  if (heldOut.length < leastHeldOut(disagreement)) {
    hooks.onNotice?.(
      `The exits are not calibrated for classifying: that takes ${formatCount(leastHeldOut(disagreement))} held-out ` +
        `examples, and the run has ${heldOut.length}. Allow more \`calibration.answerDisagreement\`, or run tune-exits on ` +
        "the model with more prompts, which need no labels.",
    );
    return undefined;
  }
  const fitted = [...trained.values()];
  const anySystem =
    split.labels?.system === undefined && split.labelled.train.some(({ system }) => system !== undefined);
  const model = join(run.folder, "model");
  const source = await locateModel(model, { cacheDir });
  const { hash } = await identifyBase(model, source);
  return assessPromptExits(
    {
      ...{ ...run, source, choices, fitted, heldOut, disagreement, learnsLabels: true },
      base: baseBeside(hash),
      task: { kind: "choices", question: { choices }, start: startOf([...fitted, ...heldOut]), anySystem },
      ...{ measureSeconds: calibration.measureSeconds, seconds: Number.POSITIVE_INFINITY },
      opening: { backend, device, threads, cacheDir, signal: hooks.signal },
    },
    hooks,
  );
}
