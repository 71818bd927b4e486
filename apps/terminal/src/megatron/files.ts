// The alias table's rows for data and checkpoints.
import { resolve } from "node:path";
import {
  type Alias,
  alias,
  forTraining,
  type Line,
  type Reader,
  type Reading,
  refused,
  setting,
  spelling,
} from "./alias.js";

/** One prefix, or pairs of a weight and a prefix. Only the training data can be blended. */
function readPaths(key: string): Reader {
  return (words, line) => {
    const isWeight = (word: string): boolean => Number.isFinite(Number(word));
    if (words.length === 1 || !words.some(isWeight)) return { set: { [key]: words } };
    const [weights, paths] = [words.filter((_, at) => at % 2 === 0), words.filter((_, at) => at % 2 === 1)];
    if (weights.length !== paths.length || !weights.every(isWeight))
      return { refusal: "expected one prefix, or a weight before each prefix" };
    if (paths.length === 1) return { set: { [key]: paths } };
    if (key === "data" && line.hasKey("dataWeights")) return { set: { data: paths, dataWeights: weights.join() } };
    return { refusal: "these corpora count by their sizes, and cannot be weighted. Give the prefixes alone" };
  };
}

/** Only `tune-exits` comes here, since the others have a `--split` of their own. */
function readSplit([text = ""]: readonly string[]): Reading {
  const parts = text.split(",").map(Number);
  const [train = 0, validation = 0, test = 0] = parts;
  if (parts.length > 3 || !(train > 0 && validation > 0 && test >= 0))
    return { refusal: "expected the parts for training, validation and testing, as in 98,1,1" };
  const set = { valFraction: (validation + test) / (train + validation + test) };
  return test > 0 ? { set, note: "tuning has no test, so that part is held out with the validation's" } : { set };
}

function readLoad([path = ""]: readonly string[], line: Line): Reading {
  if (line.command !== "pretrain") return { set: { model: path } };
  const out = line.value("out");
  if (typeof out === "string" && resolve(out) === resolve(path))
    return { note: "a run always resumes from its folder" };
  return {
    refusal:
      "a run resumes only from its own folder. Give --save the same one, or start from that model with `offramp finetune`",
  };
}

function readIteration([step]: readonly string[], { command }: Line): Reading {
  if (step === "0" || step === "-1") return { note: "the last checkpoint is the default" };
  if (command !== "pretrain") return { set: { checkpoint: step } };
  return { refusal: "a run resumes from its last checkpoint. To start from another, use `offramp finetune`" };
}

export const FILE_ALIASES: readonly Alias[] = [
  ...forTraining([
    alias(
      ["--data-path WORD...", "--train-data-path WORD..."],
      "`--data`, and `--data-weights` if a weight comes before each prefix",
      readPaths("data"),
    ),
    alias("--valid-data-path WORD...", "`--val-data`, with no weights", readPaths("valData")),
    alias("--test-data-path WORD...", "`--test-data`, with no weights", readPaths("testData")),
    alias("--split LIST", "Our own flag. For `tune-exits`, all but the first part is `valFraction`", readSplit),
    spelling("--data-cache-path DIR", "cacheDir"),
    spelling("--reset-position-ids", "resets.positions", true),
    spelling("--reset-attention-mask", "resets.attention", true),
    refused("--eod-mask-loss", "every token counts in the loss. Leave it out"),
    alias(["--save DIR", "--save-dir DIR"], "`--out`", setting("out")),
    spelling("--save-interval N", "saving.every"),
  ]),
  alias(["--load DIR", "--load-dir DIR"], "MODEL. For `pretrain`, it must be the folder of `--save`", readLoad),
  alias("--load-iteration N", "`--checkpoint`, where 0 is the last", readIteration),
  alias(
    ["--finetune", "--use-checkpoint-args", "--no-load-optim", "--no-load-rng"],
    "A note, but an error for `pretrain`",
    (_, { command }) =>
      command === "pretrain"
        ? { refusal: "pretrain starts a new model, or resumes a run whole. Use `offramp finetune`, or leave it out" }
        : { note: "a model always brings its settings and weights, and nothing else" },
  ),
];
