import type { AttentionPlan, Branch, Chain, DecodingOps, Fusion, PackedMatrix } from "../decoding.js";
import { matrixShape } from "../tensor.js";
import type { ChainStep, LowRankStep, ProductArgs } from "./addon.js";
import type { Arithmetic } from "./arithmetic.js";
import { attentionLayerArgs, isAcrossHeads, type NativePlan } from "./attention.js";
import type { NativeMatrix } from "./matrix.js";
import type { TensorOps } from "./storage.js";
import { optional, valuesOf } from "./tensor.js";

/** A chain's buffers. */
const [STATE, EXPANDED, MIXED] = [0, 1, 2];

function stepsOf({ expand, attention, contract }: Branch): ChainStep[] {
  const products = ({ matrix, ...fusion }: Branch["expand"], input: number, output: number): ChainStep[] =>
    (matrix as NativeMatrix).products(fusion, output === STATE).map((args) => [false, input, output, ...args]);
  if (!attention) return [...products(expand, STATE, EXPANDED), ...products(contract, EXPANDED, STATE)];
  const attend: ChainStep = [true, EXPANDED, MIXED, ...attentionLayerArgs(attention.cache, attention.layer)];
  return [...products(expand, STATE, EXPANDED), attend, ...products(contract, MIXED, STATE)];
}

/** Of a branch whose steps lie from `start` up to `end`. */
function lowRankStepsOf({ expand, contract }: Branch, start: number, end: number): LowRankStep[] {
  const productsOf = (matrix: PackedMatrix, fusion: Fusion = {}): ProductArgs[] =>
    (matrix as NativeMatrix).products(fusion, false);
  const pairs = ({ lowRanks = [], norm }: Branch["expand"], step: number): LowRankStep[] =>
    lowRanks.flatMap((lowRank, adapter): LowRankStep[] =>
      lowRank
        ? [[step, adapter, ...(productsOf(lowRank.down, { norm })[0] as ProductArgs)], ...productsOf(lowRank.up)]
        : [],
    );
  return [...pairs(expand, start), ...pairs(contract, end - productsOf(contract.matrix).length)];
}

/** Between two calls from JavaScript the weights have emptied the processor's caches, so each costs several microseconds. */
export function chainOp({ addon, engine }: Arithmetic, { empty }: TensorOps): NonNullable<DecodingOps["chain"]> {
  return (branches): Chain | undefined => {
    const layers = branches.flatMap(({ attention }) => attention?.layer ?? []);
    if (layers.length === 0 || layers.some(isAcrossHeads)) return undefined;
    const steps = branches.map(stepsOf);
    const starts = [0];
    for (const { length } of steps) starts.push((starts.at(-1) as number) + length);
    const lowRanks = branches.flatMap((branch, at) =>
      lowRankStepsOf(branch, starts[at] as number, starts[at + 1] as number),
    );
    const chain = addon.createChain(engine, steps.flat(), lowRanks);
    const expandedWidth = Math.max(...branches.map(({ expand }) => (expand.matrix as NativeMatrix).width));
    const mixedWidth = Math.max(...layers.map(({ heads }) => heads.heads * heads.headSize));
    return {
      run(state, from, to, attention: AttentionPlan, angles, adapterRuns): void {
        const [rows] = matrixShape(state);
        const { plan } = attention as NativePlan;
        const expanded = empty([rows, expandedWidth]);
        const mixed = empty([rows, mixedWidth]);
        try {
          // biome-ignore format: a line for each group of arguments
          addon.runChain(
            engine, chain, starts[from] as number, starts[to] as number, plan.length, plan,
            angles ? matrixShape(angles)[1] : 0, optional(angles), valuesOf(state), valuesOf(expanded), valuesOf(mixed),
            (adapterRuns?.length ?? 0) / 2, adapterRuns,
          );
        } finally {
          expanded.dispose();
          mixed.dispose();
        }
      },
    };
  };
}
