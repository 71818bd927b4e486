// The time to a fixed validation loss, since a faster step that learns less is no gain.
import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { formatTable } from "@offramp/terminal";
import { dryRun, type PretrainSettings, pretrain } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython } from "../python.js";
import type { Contender } from "./contender.js";
import { isWanted, pytorchRuns } from "./duels.js";
import { type Point, reaching } from "./learning-curve.js";
import type { BenchOptions } from "./options.js";
import { writePeerText } from "./peer-text.js";
import { formatRange, median } from "./statistics.js";
import { type Shape, specOf } from "./train-cases.js";

const OURS = "Offramp";

/** Hears of each validation, and says whether to go on. */
type Listener = (point: Point) => boolean;

async function trainOurs(settings: PretrainSettings, listener: Listener): Promise<void> {
  const stop = new AbortController();
  let seconds = 0;
  await pretrain(settings, {
    signal: stop.signal,
    onStart: ({ facts }) => console.log(`  ${facts.Device}. ${facts.Data}`),
    onStep: (record) => {
      seconds += record.seconds;
    },
    onValidation: ({ step, exits }) => {
      if (!listener({ step, seconds, bitsPerByte: exits.at(-1)?.bitsPerByte as number })) stop.abort();
    },
  });
}

async function trainPeer(peer: Contender, steps: number, every: number, listener: Listener): Promise<void> {
  try {
    for (let done = 0; done < steps; done += every)
      if (!listener(await peer.ask<Point>(Math.min(every, steps - done)))) return;
  } finally {
    await peer.close();
  }
}

function printCurves(curves: ReadonlyMap<string, Point[][]>, target: number, steps: number): void {
  const describe = (values: readonly (number | undefined)[], digits: number): string => {
    const found = values.filter((value) => value !== undefined);
    if (found.length < values.length) return found.length > 0 ? `only ${found.length} of ${values.length}` : "-";
    return median(found).toFixed(digits) + (found.length > 1 ? ` (${formatRange(found, digits)})` : "");
  };
  const rows = [...curves].map(([label, ofSeeds]) => {
    const reached = ofSeeds.map((curve) => reaching(curve, target));
    const ends = ofSeeds.map((curve) => curve.find(({ step }) => step === steps));
    return [
      label,
      ...(["step", "seconds"] as const).map((key) =>
        describe(
          reached.map((point) => point?.[key]),
          0,
        ),
      ),
      describe(
        ends.map((point) => point?.bitsPerByte),
        4,
      ),
      describe(
        ends.map((point) => point?.seconds),
        0,
      ),
    ];
  });
  console.log(
    formatTable(["", `steps to ${target}`, `seconds to ${target}`, "final bits per byte", "seconds in all"], rows),
  );
}

/** Trains `tiny` as the demo does, with each contender in turn, on the same batches. */
export async function benchLearn(options: BenchOptions): Promise<void> {
  const { models, threads, only = [OURS, "compiled-tuned"], precisions = [], seeds = [0] } = options;
  const { target = 1.4, every = 50, stop = false } = options;
  if (models.length > 0) throw new Error("This benchmark always trains `tiny`. Name no model.");
  const { config } = await dryRun({ training: { steps: options.steps } });
  const shape = config as Shape & { training: { steps: number } };
  const { steps, batchSize, seqLength } = shape.training;
  console.log(`tiny: ${steps} steps of ${batchSize} x ${seqLength} tokens, ${threads} threads, ${cpus()[0]?.model}`);
  const curves: Map<string, Point[][]> = new Map();
  const listenTo = (label: string, seed: number): Listener => {
    console.log(`\n${label}, seed ${seed}`);
    const curve: Point[] = [];
    curves.set(label, [...(curves.get(label) ?? []), curve]);
    return (point) => {
      curve.push(point);
      console.log(
        `  step ${point.step}: ${point.bitsPerByte.toFixed(4)} bits per byte after ${point.seconds.toFixed(1)} s`,
      );
      return !(stop && point.bitsPerByte <= target);
    };
  };
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const text = await writeDemoCorpus(scratch);
    for (const seed of seeds) {
      for (const precision of !isWanted(OURS, only) ? [] : precisions.length > 0 ? precisions : [undefined]) {
        const settings: PretrainSettings = {
          ...{
            data: [text.train],
            valData: [text.validation],
            out: await mkdtemp(join(scratch, "run-")),
            cacheDir: scratch,
          },
          ...{ backend: "native", threads, training: { steps, seed, precision } },
          ...{ logging: { valEvery: every, samples: 0 }, calibration: { tokens: seqLength, measureSeconds: 0 } },
        };
        await trainOurs(settings, listenTo(`${OURS} ${precision ?? "default"}`, seed));
        printCurves(curves, target, steps);
      }
      if (only.every((part) => OURS.includes(part))) continue;
      const tokens = await writePeerText(text, {
        ...{ tokenizer: { vocabSize: shape.model.vocabSize, specialTokens: [] }, cacheDir: scratch, seed },
        ...{ sequenceLength: seqLength, sequences: steps * batchSize },
      });
      const spec = { ...specOf(shape, threads), ...tokens, optimizer: config.optimizer, steps, seed };
      const { device: detail } = await openBackend({ backend: "native", threads: 1 });
      for (const peer of pytorchRuns(await findPython(), spec, { detail }, only, "learn_peer.py")) {
        await trainPeer(peer, steps, every, listenTo(peer.label, seed));
        printCurves(curves, target, steps);
      }
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
