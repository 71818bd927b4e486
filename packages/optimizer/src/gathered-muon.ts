// Muon for matrices that are split over tensor ranks. Its update needs one whole, so the ranks take the matrices in
// rounds: each gathers one, updates it and hands the parts back. Its momentum stays whole on that rank.
import { type Communicator, type Split, sizeOfTiles } from "@offramp/core-parallel";
import type { MuonWeight, Ops, Region, Variable } from "@offramp/kernels";
import { allOf, scaleSlots } from "./slot.js";

export interface SplitMatrix {
  readonly split: Split;
  /** These two are this rank's part. */
  readonly value: Variable;
  readonly gradient: Variable;
  /** On the rank that updates it. */
  readonly momentum: Variable | undefined;
}

/** Where each of a rank's tiles lies in the whole, and in that rank's `part`, where they are stacked. */
function placesOf({ tiles }: Split, rank: number, whole: Variable, part: Variable): [Region, Region][] {
  let first = 0;
  return (tiles[rank] ?? []).map(({ rows, columns }) => {
    const count = rows.count * columns.count;
    first += count;
    return [
      { tensor: whole, ...columns, rows },
      { tensor: part, first: first - count, count },
    ];
  });
}

/** Rank r updates `round[r]`, if there is one. */
export function updateRound(
  ops: Ops,
  ranks: Communicator,
  round: readonly SplitMatrix[],
  update: (whole: MuonWeight) => void,
): void {
  const collectives = ranks.tensors(ops);
  const own = round[ranks.rank];
  const peers = Array.from({ length: ranks.size }, (_, rank) => rank).filter((rank) => rank !== ranks.rank);
  const ofUpdaters = (kind: "value" | "gradient"): [number, Variable][] =>
    peers.flatMap((rank) => (round[rank] ? [[rank, round[rank][kind]] as [number, Variable]] : []));
  // The other ranks' parts of this one's matrix, on their way in and out.
  const parts = own
    ? peers.map((rank) => [rank, ops.variable([sizeOfTiles(own.split.tiles[rank] ?? [])], "brief")] as const)
    : [];
  const placesIn = (whole: Variable, matrix: SplitMatrix, kind: "value" | "gradient"): [Region, Region][] =>
    [...parts, [ranks.rank, matrix[kind]] as const].flatMap(([rank, part]) =>
      placesOf(matrix.split, rank, whole, part),
    );

  const gather = (kind: "value" | "gradient"): Variable | undefined => {
    collectives.exchange(ofUpdaters(kind), parts);
    if (!own) return undefined;
    const whole = ops.variable(own.split.shape, "brief");
    ops.combine(
      placesIn(whole, own, kind).map(([target, source]) => ({ target, source })),
      0,
    );
    return whole;
  };

  const [value, gradient] = [gather("value"), gather("gradient")];
  if (own && value && gradient) {
    update({ value, gradient, momentum: own.momentum as Variable, rowBlocks: own.split.rowBlocks });
    ops.combine(
      placesIn(value, own, "value").map(([source, target]) => ({ target, source })),
      0,
    );
  }
  collectives.exchange(parts, ofUpdaters("value"));
  scaleSlots(
    ops,
    round.map((matrix) => allOf(matrix.gradient)),
    0,
  );
  for (const variable of [value, gradient, ...parts.map(([, part]) => part)]) variable?.dispose();
}
