// The torch backend against PyTorch itself, on the same device and in the same precision.
import { type Duel, duel, printDuels, pytorchRuns, WARM_UP_STEPS } from "./duels.js";
import type { BenchOptions } from "./options.js";
import { median } from "./statistics.js";
import { type Case, flopsPerToken, prepareCase, type Shape, type Workplace } from "./train-cases.js";
import type { Turn } from "./train-turn.js";

/** One line that stands by itself. The peak is the best rate of the peer's product of two matrices of `side` x `side`. */
function describeDuel(shape: Shape, { label, ours, theirs, ratios }: Duel, side: number): string {
  const peak = Math.max(...theirs.map((turn) => turn.peakFlops ?? 0));
  const speeds = [ours, theirs].map(
    (turns) => (shape.training.batchSize * shape.training.seqLength) / median(turns.flatMap((turn) => turn.seconds)),
  );
  const [own, its] = speeds.map(
    (speed) => `${speed.toFixed(0)} tokens/s (${((100 * speed * flopsPerToken(shape)) / peak).toFixed(0)}% of peak)`,
  );
  return (
    `${median(ratios).toFixed(2)}x ${label}: ${own} against ${its}. ` +
    `The peak is ${(peak / 1e12).toPrecision(3)} TFLOP/s, measured on a product of side ${side}.`
  );
}

/** Trains the case in turns with each mode of PyTorch, and prints the results. */
export async function compareTorchTraining(
  name: string,
  { settings, stepsInTurn }: Case,
  place: Workplace & { readonly python: string },
  { device = "cpu", precisions, optimizer, rounds, only }: Omit<BenchOptions, "models" | "threads">,
): Promise<void> {
  const training = { ...settings.training, precision: precisions?.[0] };
  const { shape, spec, start } = await prepareCase(
    name,
    { ...settings, training, optimizer: { kind: optimizer }, backend: "torch", device },
    place,
  );
  const { batchSize, seqLength } = shape.training;
  console.log(`\n${name}: ${batchSize} x ${seqLength} tokens on ${device}, ${place.threads} threads`);
  const peakSide = device === "cpu" ? 512 : 8192;
  const began = performance.now();
  const ours = start("Offramp");
  const peers: Duel[] = [];
  try {
    const warmUp = await ours.ask<Turn>(WARM_UP_STEPS);
    console.log(`Our data, initial weights and first steps took ${((performance.now() - began) / 1000).toFixed(0)} s.`);
    for (const peer of pytorchRuns(place.python, { ...spec, device, peakSide }, warmUp, only)) {
      const result = await duel(ours, peer, stepsInTurn, rounds);
      peers.push(result);
      // At once, because the next peer may take minutes to compile, or fail.
      console.log(describeDuel(shape, result, peakSide));
    }
  } finally {
    await ours.close();
  }
  printDuels(batchSize * seqLength, peers, [], optimizer);
}
