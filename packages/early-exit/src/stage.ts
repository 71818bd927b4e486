import { InputError } from "@offramp/base";
import { balancedSpans } from "@offramp/core-parallel";
import type { Parameter, Sublayer, Transformer } from "@offramp/transformer";
import type { Head } from "./head.js";

/** The part of a model that one pipeline stage runs. */
export interface Stage {
  /** Whether it is the first. */
  readonly embeds: boolean;
  /** Depths. They are equal if it has only heads. */
  readonly from: number;
  readonly to: number;
  readonly heads: readonly Head[];
}

/** What each part costs for a token, in any unit. */
export interface PartCosts {
  sublayer(sublayer: Sublayer): number;
  head(head: Head): number;
}

/**
 * Cuts the sublayers up to the last of `heads`, and those heads, into stages of about the same cost. A head at a cut
 * may go to either side, and one that costs as much as several layers may get a stage to itself.
 */
export function planStages(backbone: Transformer, heads: readonly Head[], count: number, costs: PartCosts): Stage[] {
  const depth = heads.at(-1)?.depth ?? 0;
  if (count === 1) return [{ embeds: true, from: 0, to: depth, heads }];
  const layers = Math.ceil(depth / 2);
  if (count > layers) {
    throw new InputError(
      `\`parallel.pipeline\` ${count} needs at least as many layers, but ${layers} would run. Lower it.`,
    );
  }
  const parts = [
    ...backbone.sublayers
      .slice(0, depth)
      .map((one, at) => ({ from: at, to: at + 1, heads: [], cost: costs.sublayer(one) })),
    ...heads.map((head) => ({ from: head.depth, to: head.depth, heads: [head], cost: costs.head(head) })),
  ].sort((one, other) => one.from - other.from || one.to - other.to);
  return balancedSpans(
    parts.map(({ cost }) => cost),
    count,
  ).map(({ first, count: length }) => {
    const own = parts.slice(first, first + length);
    return {
      embeds: first === 0,
      from: own[0]?.from as number,
      to: own.at(-1)?.to as number,
      heads: own.flatMap((part) => part.heads),
    };
  });
}

/** All that a stage reads. Several stages may read the same, as they do a tied output matrix. */
export function parametersOfStage(backbone: Transformer, { embeds, from, to, heads }: Stage): Set<Parameter> {
  const parts = [...backbone.sublayers.slice(from, to), ...heads];
  return new Set([...(embeds ? backbone.embedding.parameters : []), ...parts.flatMap(({ parameters }) => parameters)]);
}

/** A stage's parts as `Objective`'s backward step comes to them. A head is before the sublayer whose output it reads. */
export function backwardOrderOf(
  backbone: Transformer,
  { embeds, from, to, heads }: Stage,
): { readonly parameters: readonly Parameter[] }[] {
  const headsAt = (depth: number): Head[] => heads.filter((head) => head.depth === depth);
  const upwards = backbone.sublayers.slice(from, to).flatMap((sublayer, at) => [sublayer, ...headsAt(from + at + 1)]);
  return [...(embeds ? [backbone.embedding] : []), ...headsAt(from), ...upwards].reverse();
}

/** For a token, over all tensor ranks, so that every rank plans alike. */
export function multiplicationsOf(parameters: readonly Parameter[]): number {
  return parameters.reduce((sum, { whole }) => sum + whole.size, 0);
}
