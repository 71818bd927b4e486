// The alias table's rows for the optimizer, the schedule and the precision.
import {
  type Alias,
  alias,
  forTraining,
  type Line,
  numberAt,
  type Reading,
  refused,
  setting,
  spelling,
} from "./alias.js";
import { trainingDefaults } from "./defaults.js";

function readLeastRate([word]: readonly string[], line: Line): Reading {
  const peak = numberAt(line, "optimizer.lr");
  if (line.value("optimizer.schedule") === "constant") return { note: "a constant rate does not decay" };
  if (!peak) return { refusal: "it is kept as a share of --lr. Give that too" };
  const ratio = Number((Number(word) / peak).toPrecision(12));
  if (ratio >= 0 && ratio <= 1) return { set: { "optimizer.finalLrRatio": ratio } };
  return { refusal: `expected a number from 0 to the --lr of ${peak}` };
}

function readWarmupFraction([word]: readonly string[], line: Line): Reading {
  const [steps, fraction] = [numberAt(line, "training.steps"), Number(word)];
  if (!(fraction >= 0 && fraction <= 1)) return { refusal: "expected a number from 0 to 1" };
  if (steps === undefined) return { refusal: "it is a share of --train-iters. Give that too" };
  return { set: { "optimizer.warmupSteps": Math.round(fraction * steps) } };
}

function readDropout([word]: readonly string[], line: Line): Reading {
  if (line.command === "tune-exits")
    return Number(word) === 0 ? { note: "tuning has no dropout" } : { refusal: "tuning has no dropout. Leave it out" };
  const [hidden, attention] = ["--hidden-dropout", "--attention-dropout"].map((flag) => line.words(flag)?.[0] ?? "0.1");
  // Text that is no number goes on to the schema, which says so.
  if (Math.abs(Number(hidden) - Number(attention)) > 0)
    return { refusal: "there is one rate for both dropouts, and each is 0.1 by default. Give both the same" };
  return { set: { [line.command === "pretrain" ? "model.dropout" : "dropout"]: word } };
}

function readValidationBatches([word = ""]: readonly string[], line: Line): Reading {
  const [batch, length] = [numberAt(line, "training.batchSize"), numberAt(line, "training.seqLength")];
  if (!/^[1-9]\d*$/.test(word)) return { refusal: "every run is validated. Give a whole number from 1 up" };
  if (batch && length) return { set: { valTokens: Number(word) * batch * length } };
  return { refusal: "it counts batches. Give --global-batch-size and --seq-length too, or set valTokens" };
}

export const TRAINING_ALIASES: readonly Alias[] = [
  alias("--bf16", "`--precision bf16`, or for `serve` `--weight-type bf16`", (_, { command }) => ({
    set: { [command === "serve" ? "weightType" : "training.precision"]: "bf16" },
  })),
  alias("--fp16", "`--precision fp16`, but an error for `serve`", (_, { command }) =>
    command === "serve"
      ? { refusal: "weights are not served in fp16. Use --weight-type bf16 or fp32" }
      : { set: { "training.precision": "fp16" } },
  ),
  alias("--seed N", "Our own flag, but a note for `serve`", () => ({
    note: "each request brings its own seed",
  })),
  alias("--max-tokens-to-oom N", "For `serve`: `limits.tokens`", (words, line) =>
    line.command === "serve" ? setting("limits.tokens")(words, line) : { note: "it concerns only serving" },
  ),
  ...forTraining([
    alias("--seq-length N", "Our own flag", setting("training.seqLength")),
    alias("--micro-batch-size N", "Our own flag", setting("training.microBatchSize")),
    alias("--lr RATE", "Our own flag", setting("optimizer.lr")),
    {
      ...alias("--optimizer NAME", "Our own flag, where `adam` is `adamw`", setting("optimizer.kind")),
      reread: ({ value }) => (value("optimizer.kind") === "adam" ? { set: { "optimizer.kind": "adamw" } } : undefined),
    },
    spelling("--global-batch-size N", "training.batchSize"),
    alias(
      "--train-iters N",
      "`--steps`, with [their defaults](pretraining.md#coming-from-ee-llm-or-megatron)",
      ([steps], line) => ({
        set: { "training.steps": steps },
        defaults: trainingDefaults(line),
      }),
    ),
    spelling("--lr-decay-style NAME", "optimizer.schedule"),
    alias("--min-lr RATE", "`optimizer.finalLrRatio`, as a share of `--lr`", readLeastRate),
    spelling("--lr-warmup-iters N", "optimizer.warmupSteps"),
    alias("--lr-warmup-fraction X", "`optimizer.warmupSteps`, as a share of the steps", readWarmupFraction),
    alias("--lr-decay-iters N", "An error, unless it equals the steps", ([steps], line) =>
      Number(steps) === line.value("training.steps")
        ? { note: "the rate always decays over the whole run" }
        : { refusal: "the rate decays over the whole run. Leave it out" },
    ),
    spelling("--weight-decay X", "optimizer.weightDecay"),
    spelling("--clip-grad X", "optimizer.clipNorm"),
    spelling("--adam-beta1 X", "optimizer.beta1"),
    spelling("--adam-beta2 X", "optimizer.beta2"),
    spelling("--adam-eps X", "optimizer.epsilon"),
    spelling("--initial-loss-scale X", "optimizer.lossScale.initial"),
    spelling("--loss-scale-window N", "optimizer.lossScale.window"),
    spelling("--hysteresis N", "optimizer.lossScale.hysteresis"),
    alias(["--hidden-dropout P", "--attention-dropout P"], "`--dropout`. The two must be equal", readDropout),
    spelling("--eval-interval N", "logging.valEvery"),
    alias("--eval-iters N", "`valTokens`, as that many batches", readValidationBatches),
    spelling("--log-params-norm", "logging.parameterNorms", true),
    refused(
      ["--train-samples N", "--lr-decay-samples N", "--lr-warmup-samples N", "--rampup-batch-size N..."],
      "a run is counted in steps of one size. Use --train-iters and --lr-warmup-iters",
    ),
    refused(["--loss-scale X", "--min-loss-scale X"], "the loss scale is dynamic, and at least 1. Leave it out"),
  ]),
];
