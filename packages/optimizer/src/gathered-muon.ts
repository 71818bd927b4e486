// Muon for matrices that are split over tensor ranks. Its update needs one whole, so the ranks take the matrices in
// rounds: each gathers one, updates it and hands the parts back. Its momentum stays whole on that rank.
import { type Communicator, cutTiles, pasteTiles, type Split, sizeOfTiles, type Tile } from "@offramp/core-parallel";
import type { MuonWeight, Ops, Variable } from "@offramp/kernels";
import { allOf, editSlots } from "./slot.js";

export interface SplitMatrix {
  readonly split: Split;
  /** These two are this rank's part. */
  readonly value: Variable;
  readonly gradient: Variable;
  /** On the rank that updates it. */
  readonly momentum: Variable | undefined;
}

/** Rank r updates `round[r]`, if there is one. */
export function updateRound(
  ops: Ops,
  ranks: Communicator,
  round: readonly SplitMatrix[],
  update: (whole: MuonWeight) => void,
): void {
  const own = round[ranks.rank];
  const peers = Array.from({ length: ranks.size }, (_, rank) => rank).filter((rank) => rank !== ranks.rank);
  const updaters = peers.filter((rank) => rank < round.length);
  const width = own?.split.shape[1] as number;
  const tilesOf = (rank: number): readonly Tile[] => own?.split.tiles[rank] ?? [];

  const gather = (kind: "value" | "gradient"): Variable | undefined => {
    const parts = peers.map((rank) => [rank, new Float32Array(sizeOfTiles(tilesOf(rank)))] as const);
    ranks.exchange(
      updaters.map((rank) => [rank, ops.view((round[rank] as SplitMatrix)[kind])]),
      parts,
    );
    if (!own) return undefined;
    const whole = ops.variable(own.split.shape, "brief");
    editSlots(ops, [allOf(whole)], ([values]) => {
      for (const [rank, part] of [...parts, [ranks.rank, ops.view(own[kind])] as const])
        pasteTiles(values as Float32Array, width, tilesOf(rank), part);
    });
    return whole;
  };

  const [value, gradient] = [gather("value"), gather("gradient")];
  if (own && value && gradient)
    update({ value, gradient, momentum: own.momentum as Variable, rowBlocks: own.split.rowBlocks });
  const updated = value ? ops.view(value) : new Float32Array(0);
  editSlots(
    ops,
    round.map((matrix) => allOf(matrix.value)),
    (parts) => {
      parts[ranks.rank]?.set(cutTiles(updated, width, tilesOf(ranks.rank)));
      ranks.exchange(
        peers.map((rank) => [rank, cutTiles(updated, width, tilesOf(rank))]),
        updaters.map((rank) => [rank, parts[rank] as Float32Array]),
      );
    },
  );
  editSlots(
    ops,
    round.map((matrix) => allOf(matrix.gradient)),
    (parts) => {
      for (const part of parts) part.fill(0);
    },
  );
  value?.dispose();
  gradient?.dispose();
}
