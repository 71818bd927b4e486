// The torch backend against PyTorch itself, on the same device and in the same precision.
import { type Duel, duel, printDuels, pytorchRuns, WARM_UP_STEPS } from "./duels.js";
import type { BenchOptions } from "./options.js";
import { median } from "./statistics.js";
import { type Case, flopsPerToken, prepareCase, type Shape, type Workplace } from "./train-cases.js";
import type { Turn } from "./train-turn.js";

function printShares(shape: Shape, peers: readonly Duel[], side: number): void {
  const peak = Math.max(...peers.flatMap(({ theirs }) => theirs.map((turn) => turn.peakFlops ?? 0)));
  const stepFlops = shape.training.batchSize * shape.training.seqLength * flopsPerToken(shape);
  const share = (turns: Turn[]): string =>
    `${((100 * stepFlops) / median(turns.flatMap((turn) => turn.seconds)) / peak).toFixed(0)}%`;
  const theirs = peers.map(({ label, theirs }) => `${label}: ${share(theirs)}`);
  console.log(
    `Peak: ${(peak / 1e12).toPrecision(3)} TFLOP/s, the best that PyTorch reached in a product of two matrices of ${side} x ${side}.`,
  );
  console.log(`Share of it. Ours: ${share(peers.flatMap(({ ours }) => ours))}. ${theirs.join(". ")}.`);
}

/** Trains the case with AdamW, in turns with each mode of PyTorch, and prints the results. */
export async function compareTorchTraining(
  name: string,
  { settings, stepsInTurn }: Case,
  place: Workplace & { readonly python: string },
  { device = "cpu", precision, rounds, only }: Pick<BenchOptions, "device" | "precision" | "rounds" | "only">,
): Promise<void> {
  const training = { ...settings.training, precision };
  const { shape, spec, start } = await prepareCase(
    name,
    { ...settings, training, backend: "torch", device: device as "cpu" },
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
    for (const peer of pytorchRuns(place.python, { ...spec, device, peakSide }, warmUp, only))
      peers.push(await duel(ours, peer, stepsInTurn, rounds));
  } finally {
    await ours.close();
    // A peer that fails does not take the others' results with it.
    if (peers.length > 0) {
      printDuels(batchSize * seqLength, peers);
      printShares(shape, peers, peakSide);
    }
  }
}
