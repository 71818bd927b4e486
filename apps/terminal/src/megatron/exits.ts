// The alias table's rows for exits, and for EE-Tuning and its converter.
import {
  type Alias,
  alias,
  forTraining,
  forTuning,
  type Line,
  onlyAt,
  type Reading,
  refused,
  setting,
  spelling,
  unless,
} from "./alias.js";

const LAYER_FLAGS = ["--exit-layer-nums", "--add-exit-layer-nums"] as const;

/** Their head is the bare output matrix until a switch adds to it. */
function headOf({ words }: Line): Record<string, unknown> {
  const norm = words("--use-exit-norm") !== undefined;
  if (words("--use-exit-mlp")) return { "exits.head": "mlp", "exits.norm": norm };
  if (words("--use-exit-block")) return { "exits.head": "block", "exits.norm": norm };
  return { "exits.head": norm ? "norm" : "embedding" };
}

function readHead(_: readonly string[], line: Line): Reading {
  if (line.words("--use-exit-mlp") && line.words("--use-exit-block"))
    return { refusal: "a head is an mlp or a block. Give one of the two" };
  return { set: headOf(line) };
}

/** A pre-exit at layer n reads that layer's input, which is what our exit at n - 1 reads. */
function readLayers(words: readonly string[], line: Line): Reading {
  if (!words.every((word) => /^[1-9]\d*$/.test(word)))
    return { refusal: "expected layer numbers from 1 up, with spaces between them" };
  const layers = words.map((word) => Number(word) - (line.words("--pre-exit") ? 1 : 0));
  if (layers.includes(0))
    return {
      refusal: "with --pre-exit, layer 1 reads the embedding, where there can be no exit. Leave that layer out",
    };
  const depth = Number(line.words("--num-layers")?.[0]);
  if (layers.includes(depth))
    return { refusal: `an exit after layer ${depth}, the last, would save nothing. Leave that layer out` };
  if (line.command === "serve") return { set: { exits: layers } };
  const head = line.words("--use-checkpoint-args") || line.value("exits.head") ? {} : headOf(line);
  // EE-Tuning always gives exits their own matrices.
  const tying = line.command === "tune-exits" && { "exits.tied": false };
  return { set: { "exits.layers": layers }, defaults: { ...head, ...tying, "exits.lossWeights": layers.map(() => 1) } };
}

function readPreExit(_: readonly string[], { words }: Line): Reading {
  if (words("--use-exit-mlp"))
    return { refusal: "an mlp head sits inside its layer, so EE-LLM refuses the two together too. Leave one out" };
  if (LAYER_FLAGS.some(words)) return {};
  return { refusal: "it shifts --exit-layer-nums, which is absent. --exits always counts the layers before an exit" };
}

const NO_POSITIONS = "an exit has one position here, so there is nothing to convert. See --pre-exit";

function readConversion(words: readonly string[], line: Line): Reading {
  if (words[0] !== "add-exit") return { refusal: words[0] === "exit-position" ? NO_POSITIONS : "expected add-exit" };
  const hasLength = ["minutes", "training.epochs"].some(line.value);
  const defaults = { "exits.tied": false, "exits.init": "copy", "exits.drafter.enabled": false };
  return { defaults: { ...defaults, ...(!hasLength && { "training.steps": 0 }) } };
}

export const EXIT_ALIASES: readonly Alias[] = [
  alias(
    LAYER_FLAGS.map((flag) => `${flag} N...`),
    "`--exits`, with their default head and loss weights",
    readLayers,
  ),
  alias("--pre-exit", "Takes 1 from each of those layers", readPreExit),
  ...unless(
    ({ command }) => command === "serve" && "the model's own files decide that",
    [
      alias(["--use-exit-norm", "--use-exit-mlp", "--use-exit-block"], "`exits.head` and `exits.norm`", readHead),
      spelling("--untie-exit-output-weights", "exits.tied", false),
    ],
  ),
  ...forTraining([
    spelling("--exit-layer-weight X...", "exits.lossWeights"),
    spelling("--exit-layer-weight-init X...", "exits.initialLossWeights"),
    spelling("--exit-layer-temperature X...", "exits.temperatures"),
    spelling("--exit-layer-weight-warmup-iters N", "exits.weightSteps"),
    spelling("--exit-layer-weight-warmup-style NAME", "exits.weightSchedule"),
    spelling("--use-dynamic-exit-layer-weight", "exits.weightByConfidence", true),
    alias(
      "--init-method-std X",
      "`model.initDeviation`. For new exits on a model, an error unless it is 0.02",
      (words, line) =>
        line.command === "pretrain"
          ? setting("model.initDeviation")(words, line)
          : line.command === "tune-exits" && !line.words("--random-init") && line.value("exits.init") !== "random"
            ? { note: "the heads are copied, not drawn" }
            : onlyAt(0.02, "new exits always start with a deviation of 0.02")(words, line),
    ),
  ]),
  alias(
    "--tune-exit",
    "For `tune-exits`: `targets=data`, with untied exits",
    forTuning(() => ({ set: { targets: "data" }, defaults: { "exits.tied": false } })),
  ),
  alias("--random-init", "For `tune-exits`: `exits.init=random`", forTuning(setting("exits.init", "random"))),
  alias(
    "--conversion-type NAME",
    "For `tune-exits`: `add-exit` saves untied copies after 0 steps. `exit-position` is an error",
    forTuning(readConversion),
  ),
  refused("--target-exit-position NAME", NO_POSITIONS),
];
