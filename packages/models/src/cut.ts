import { InputError } from "@offramp/base";
import type { EarlyExitModel, Head } from "@offramp/early-exit";
import { type Parameter, type Sublayer, Transformer, type TransformerConfig } from "@offramp/transformer";

/** A plain model made of some of another's parameters. */
export interface Cut {
  readonly config: TransformerConfig;
  /** For each of its parameters, the one in the other model that has its values. */
  readonly sources: ReadonlyMap<Parameter, Parameter>;
}

type Route = Pick<Transformer, "embedding" | "positions" | "sublayers" | "finalNorm" | "output">;
type Ending = Pick<Head, "depth" | "sublayers" | "norm" | "output">;

function parametersOf({ norm, expand, mixing, contract }: Sublayer): (Parameter | undefined)[] {
  const gains = mixing.kind === "attention" ? [mixing.queryKeyNorm?.query, mixing.queryKeyNorm?.key] : [];
  return [norm.gain, norm.bias, expand.weight, expand.bias, ...gains, contract.weight, contract.bias];
}

/** In the order in which a token meets them. A tied matrix comes twice. */
function parametersAlong({ embedding, positions, sublayers, finalNorm, output }: Route): Parameter[] {
  const all = [embedding, positions, ...sublayers.flatMap(parametersOf), finalNorm.gain, finalNorm.bias, output];
  return all.filter((parameter) => parameter !== undefined);
}

/** Whether the head and the layers below it are whole layers, with nothing between them. */
function isPlain({ entry, depth, sublayers }: Head): boolean {
  return entry === undefined && (depth + sublayers.length) % 2 === 0;
}

function endingAt({ backbone, config, heads, layout }: EarlyExitModel, layer: number): Ending {
  const head = heads.find((candidate) => candidate.layer === layer);
  if (head && isPlain(head)) return head;
  if (heads.length > 1) {
    const layers = heads.flatMap((candidate) => (isPlain(candidate) ? candidate.layer : [])).join(", ");
    const problem = head
      ? `A plain model has nothing like the ${head.entry?.kind ?? layout.head} head at layer ${layer}`
      : `The model has no exit at layer ${layer}`;
    throw new InputError(`${problem}. Give --cut-at one of ${layers}.`);
  }
  if (!Number.isInteger(layer) || layer < 1 || layer > config.layers) {
    throw new InputError(`The model has no layer ${layer}. Give --cut-at a layer from 1 to ${config.layers}.`);
  }
  return { depth: 2 * layer, sublayers: [], norm: backbone.finalNorm, output: backbone.output };
}

/**
 * The plain model whose logits are those of the exit at `layer` or, in a model without exits, of its own head there.
 * An mlp head takes the place of its layer's MLP, and a block head becomes one more layer.
 */
export function cutModel(model: EarlyExitModel, layer: number): Cut {
  const { embedding, positions, sublayers: trunk, parameters } = model.backbone;
  if (model.config.fills) {
    if (layer !== model.config.layers)
      throw new InputError("A BERT or GLM model cannot be cut. Export it without --cut-at.");
    return { config: model.config, sources: new Map(parameters.map((parameter) => [parameter, parameter])) };
  }
  const { depth, sublayers: own, norm: finalNorm, output } = endingAt(model, layer);
  if (!finalNorm) {
    throw new InputError(
      `The ${model.layout.head} head at layer ${layer} has no final norm, and every plain model has one. ` +
        "Export without --cut-at, or train exits that end in a norm.",
    );
  }
  const sublayers = [...trunk.slice(0, depth), ...own];
  const config = { ...model.config, layers: sublayers.length / 2, tiedEmbeddings: output === embedding };
  const sources = parametersAlong({ embedding, positions, sublayers, finalNorm, output });
  const targets = parametersAlong(new Transformer(config));
  return { config, sources: new Map(targets.map((target, index) => [target, sources[index] as Parameter])) };
}
