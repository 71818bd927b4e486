import type { AttentionPlan, Branch, Chain, DecodingOps } from "../decoding.js";
import { matrixShape } from "../tensor.js";
import type { ChainStep } from "./addon.js";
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

/** Between two calls from JavaScript the weights have emptied the processor's caches, so each costs several microseconds. */
export function chainOp({ addon, engine }: Arithmetic, { empty }: TensorOps): NonNullable<DecodingOps["chain"]> {
  return (branches): Chain | undefined => {
    const layers = branches.flatMap(({ attention }) => attention?.layer ?? []);
    if (layers.length === 0 || layers.some(isAcrossHeads)) return undefined;
    const steps = branches.map(stepsOf);
    const starts = [0];
    for (const { length } of steps) starts.push((starts.at(-1) as number) + length);
    const chain = addon.createChain(engine, steps.flat());
    const expandedWidth = Math.max(...branches.map(({ expand }) => (expand.matrix as NativeMatrix).width));
    const mixedWidth = Math.max(...layers.map(({ heads }) => heads.heads * heads.headSize));
    return {
      run(state, from, to, attention: AttentionPlan, angles): void {
        const [rows] = matrixShape(state);
        const { plan } = attention as NativePlan;
        const expanded = empty([rows, expandedWidth]);
        const mixed = empty([rows, mixedWidth]);
        try {
          // biome-ignore format: a line for each group of arguments
          addon.runChain(
            engine, chain, starts[from] as number, starts[to] as number, plan.length, plan,
            angles ? matrixShape(angles)[1] : 0, optional(angles), valuesOf(state), valuesOf(expanded), valuesOf(mixed),
          );
        } finally {
          expanded.dispose();
          mixed.dispose();
        }
      },
    };
  };
}
