// Running a backbone that never learns: with no gradients or dropout, and only as many of its weights as are needed.
import { setImmediate } from "node:timers/promises";
import type { EarlyExitModel, Head } from "@offramp/early-exit";
import type { Ops, Tensor } from "@offramp/kernels";
import type { FrozenModel } from "@offramp/models";
import { consume, type Parameter, PassContext, type Sublayer, Transformer } from "@offramp/transformer";

/** A sequence, with the token that follows it, and the model's states at some depths: [tokens - 1, hidden] each. */
export interface Example {
  readonly tokens: Int32Array;
  /** Of the tokens, if the rest are the model's reply. */
  readonly promptLength?: number;
  readonly states: readonly Float32Array[];
}

function weightsOf({ parameters }: Transformer, { name }: Sublayer): Parameter[] {
  return parameters.filter((parameter) => parameter.name.startsWith(`${name}.`));
}

function inputTables({ embedding, positions }: Transformer): Parameter[] {
  return positions ? [embedding, positions] : [embedding];
}

export async function loadFrozen(ops: Ops, base: FrozenModel, parameters: readonly Parameter[]): Promise<void> {
  for (const parameter of parameters) parameter.set(ops, await base.read(parameter));
}

/** What training holds of the backbone, if it runs that to `depth`: those layers, and whatever the heads share. */
export function residentWeights({ backbone, heads }: EarlyExitModel, depth: number): Parameter[] {
  const sharedBy = ({ norm, sublayers, output }: Head): (Parameter | undefined)[] => [
    output,
    ...[norm, ...sublayers.map((sublayer) => sublayer.norm)].flatMap((layer) => [layer?.gain, layer?.bias]),
  ];
  const needed = new Set([
    ...inputTables(backbone),
    ...backbone.sublayers.slice(0, depth).flatMap((sublayer) => weightsOf(backbone, sublayer)),
    ...heads.flatMap(sharedBy),
  ]);
  return backbone.parameters.filter((parameter) => needed.has(parameter));
}

/** The states at `depths`, which rise. No deeper layer runs. */
export function statesAt(
  context: PassContext,
  backbone: Transformer,
  ids: Int32Array,
  depths: readonly number[],
): Map<number, Tensor> {
  const states: Map<number, Tensor> = new Map();
  if (depths.length === 0) return states;
  let state = backbone.embed(context, ids);
  for (const [depth, sublayer] of backbone.sublayers.slice(0, depths.at(-1)).entries()) {
    const input = state;
    state = sublayer.apply(context, input);
    if (depths.includes(depth)) states.set(depth, input);
    else input.dispose();
  }
  return states.set(depths.at(-1) as number, state);
}

/** Takes all the sequences through one sublayer after another, so that only one of those is ever in memory. */
export async function readThrough(
  ops: Ops,
  base: FrozenModel,
  sequences: readonly Int32Array[],
  { depths, signal }: { readonly depths: readonly number[]; readonly signal: AbortSignal | undefined },
): Promise<Example[]> {
  const backbone = new Transformer(base.config);
  const context = new PassContext(ops, base.config, { sequenceLength: (sequences[0] as Int32Array).length - 1 });
  const examples = sequences.map((tokens) => ({ tokens, states: [] as Float32Array[] }));
  const states: Tensor[] = [];
  try {
    await loadFrozen(ops, base, inputTables(backbone));
    for (const tokens of sequences) states.push(backbone.embed(context, tokens.subarray(0, -1)));
    for (const table of inputTables(backbone)) table.dispose();
    for (const [passed, sublayer] of backbone.sublayers.entries()) {
      await loadFrozen(ops, base, weightsOf(backbone, sublayer));
      for (const [index, example] of examples.entries()) {
        signal?.throwIfAborted();
        const state = consume(states[index] as Tensor, (input) => sublayer.apply(context, input));
        states[index] = state;
        if (depths.includes(passed + 1)) example.states.push(ops.read(state));
        await setImmediate();
      }
      for (const weight of weightsOf(backbone, sublayer)) weight.dispose();
    }
    return examples;
  } finally {
    for (const part of [...states, ...backbone.parameters, context]) part.dispose();
  }
}
