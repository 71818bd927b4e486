// A base's tensors with an adapter added as they are read. So all that takes a model takes an adapter, and decodes it as fast.
import { InputError } from "@offramp/base";
import type { EarlyExitModel } from "@offramp/early-exit";
import { hashBackbone } from "../base-hash.js";
import { nameOf } from "../exits-file.js";
import { spellingsOf } from "../families/family.js";
import { familyOf } from "../families/index.js";
import { checkFinite } from "../finite-tensors.js";
import { transpose } from "../pieces.js";
import type { StoredPiece, StoredWeights } from "../stored-weights.js";
import type { TensorFile } from "../tensor-files.js";
import { type Module, modulesOf } from "./modules.js";
import type { LowRank, StoredAdapter } from "./stored-adapter.js";

/** Adds scale · left · right to a stored tensor's rows from `firstRow` on. `left` is [rows, rank], and `right` [rank, width]. */
interface Update extends Pick<LowRank, "rank" | "scale"> {
  readonly firstRow: number;
  readonly left: Float32Array;
  readonly right: Float32Array;
}

/** `target` holds the tensor's values from the `first` on. Four ranks go at a time, to spare the loads and stores of the sum. */
function applyUpdate(target: Float32Array, first: number, { firstRow, rank, scale, left, right }: Update): void {
  const width = right.length / rank;
  const endRow = Math.min(firstRow + left.length / rank, Math.ceil((first + target.length) / width));
  for (let row = Math.max(firstRow, Math.floor(first / width)); row < endRow; row++) {
    const start = row * width - first;
    const [from, to] = [Math.max(0, -start), Math.min(width, target.length - start)];
    const factorOf = (k: number): number => (k < rank ? scale * (left[(row - firstRow) * rank + k] as number) : 0);
    const startOf = (k: number): number => Math.min(k, rank - 1) * width;
    for (let k = 0; k < rank; k += 4) {
      const [a, b, c, d] = [factorOf(k), factorOf(k + 1), factorOf(k + 2), factorOf(k + 3)];
      const [atA, atB, atC, atD] = [startOf(k), startOf(k + 1), startOf(k + 2), startOf(k + 3)];
      for (let column = from; column < to; column++) {
        const low = a * (right[atA + column] as number) + b * (right[atB + column] as number);
        const high = c * (right[atC + column] as number) + d * (right[atD + column] as number);
        (target[start + column] as number) += low + high;
      }
    }
  }
}

/** What a module's adapter adds to one of its matrix's stored pieces, which may hold more modules or less than one. */
function updateOf({ offset, size, transposed }: StoredPiece, { outputs }: Module, lowRank: LowRank): Update {
  const { rank, scale, down, up } = lowRank;
  // A transposed tensor is always a whole module.
  if (transposed) return { rank, scale, firstRow: 0, left: transpose(down, rank), right: transpose(up, outputs.count) };
  const inputs = down.length / rank;
  const skipped = offset / inputs - outputs.first;
  const left = up.subarray(Math.max(0, skipped) * rank, Math.max(0, skipped + size / inputs) * rank);
  return { rank, scale, firstRow: Math.max(0, -skipped), left, right: down };
}

/** By the names of the base's tensors. */
function updatesOf(adapter: StoredAdapter, model: EarlyExitModel, weights: StoredWeights): Map<string, Update[]> {
  const { config, backbone } = model;
  const updates: Map<string, Update[]> = new Map();
  const unused = new Set(adapter.byModule.keys());
  const refuse = (problem: string): never => {
    throw new InputError(`${adapter.path} adapts ${problem}`);
  };
  for (const { weight } of backbone.sublayers.flatMap(({ layers }) => [layers.expand, layers.contract])) {
    for (const module of modulesOf(config, weight)) {
      const name = spellingsOf(familyOf(config), module.name).find((spelling) => unused.delete(spelling));
      if (name === undefined) continue;
      const lowRank = adapter.byModule.get(name) as LowRank;
      const theirs = [lowRank.up, lowRank.down].map(({ length }) => length / lowRank.rank).join();
      const ours = [module.outputs.count, weight.shape[1]].join();
      if (theirs !== ours)
        refuse(
          `${name} as [${theirs}], but the base's is [${ours}]. Give the model that it was trained on with \`base\`.`,
        );
      for (const piece of weights.piecesOf(weight))
        updates.set(piece.name, [...(updates.get(piece.name) ?? []), updateOf(piece, module, lowRank)]);
    }
  }
  // As in the base, what belongs to a part that is never run, such as an image encoder, changes no logit.
  const stray = [...unused].find((name) => !familyOf(config).buffers.test(`${name}.weight`));
  if (stray === undefined) return updates;
  return refuse(
    `${stray}, which is not a matrix in the base's layers. If the base is another model, give that with \`base\`. ` +
      "Otherwise merge the adapter with PEFT's merge_and_unload().",
  );
}

/** From now on `weights` gives the adapted backbone, which counts as unrounded. Another base than its own is refused. */
export async function mergeAdapter(
  adapter: StoredAdapter,
  model: EarlyExitModel,
  weights: StoredWeights,
): Promise<void> {
  const { base, path } = adapter;
  const baseHash = await hashBackbone(model, weights);
  if (base && base.hash !== baseHash) {
    throw new InputError(
      `The adapter in ${adapter.files.folder} was trained on ${nameOf(base)}, and its base now has other weights or ` +
        "another config. Give the original with `base`.",
    );
  }
  const [updates, hash] = [updatesOf(adapter, model, weights), adapter.hashOn(baseHash)];
  const adapted = (file: TensorFile): TensorFile => ({
    origin: file.origin && { handle: file.origin.handle, header: [file.origin.header, hash] },
    shape: (name) => file.shape(name),
    stored: (name) => (updates.has(name) ? undefined : file.stored(name)),
    async readInto(name: string, target: Float32Array, first: number): Promise<void> {
      await file.readInto(name, target, first);
      for (const update of updates.get(name) ?? []) applyUpdate(target, first, update);
      if (updates.has(name)) checkFinite(path, name, target, "F32");
    },
  });
  weights.changeBackbone(adapted, { path, baseHash: hash });
}
