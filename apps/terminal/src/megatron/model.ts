// The alias table's rows for the model and its tokenizer.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Alias, alias, type Line, onlyAt, type Reading, refused, spelling, unless } from "./alias.js";

/** The four ways in which Llama differs from GPT-2, which is what Megatron builds with none of them. */
function llamaTraits({ words }: Line): Record<string, boolean> {
  return {
    "--swiglu": words("--swiglu") !== undefined,
    "--disable-bias-linear": words("--disable-bias-linear") !== undefined,
    "--normalization RMSNorm": words("--normalization")?.[0] === "RMSNorm",
    "--position-embedding-type rope":
      words("--position-embedding-type")?.[0] === "rope" || words("--use-rotary-position-embeddings") !== undefined,
  };
}

function readArchitecture(
  [word]: readonly string[],
  line: Line,
  choices?: readonly [gpt2: string, llama: string],
): Reading {
  if (choices && !choices.includes(word as string)) return { refusal: `expected ${choices.join(" or ")}` };
  const traits = Object.entries(llamaTraits(line));
  const missing = traits.flatMap(([flag, isGiven]) => (isGiven ? [] : [flag]));
  if (missing.length === traits.length) return { set: { "model.arch": "gpt2" } };
  const agreesWithArch = line.value("model.arch") === "llama" && (!choices || word === choices[1]);
  if (missing.length === 0 || agreesWithArch) return { set: { "model.arch": "llama" } };
  return { refusal: `a model is all Llama or all GPT-2. For Llama, also give ${missing.join(" ")}` };
}

function readGroups(_: readonly string[], { words }: Line): Reading {
  if (!words("--group-query-attention")) return { note: "Megatron too reads it only with --group-query-attention" };
  return { set: { "model.kvHeads": words("--num-query-groups")?.[0] ?? 1 } };
}

function readTokenizerFile([path = ""]: readonly string[]): Reading {
  if (!/(\.model|vocab\.json|\.txt)$/.test(path)) return { set: { tokenizer: path } };
  const folder = dirname(path);
  const converted = join(folder, "tokenizer.json");
  if (basename(path) === "tokenizer.model" && existsSync(converted))
    return { set: { tokenizer: converted }, note: "the tokenizer.json beside it is read in its place" };
  if (/^(vocab\.json|merges\.txt|vocab\.txt)$/.test(basename(path))) return { set: { tokenizer: folder } };
  return {
    refusal: "that format is not read. Give --tokenizer the same tokenizer's tokenizer.json or Hugging Face id",
  };
}

const ARCHITECTURE =
  "SwiGLU, no biases, `RMSNorm` and `rope` together are `model.arch=llama`, and none of them is `gpt2`. A mixture is an error";

export const MODEL_ALIASES: readonly Alias[] = unless(
  ({ command }) => command !== "pretrain" && "the model's own files decide that",
  [
    spelling("--num-layers N", "model.layers"),
    spelling("--hidden-size N", "model.hidden"),
    spelling("--num-attention-heads N", "model.heads"),
    spelling("--ffn-hidden-size N", "model.ffn"),
    spelling("--max-position-embeddings N", "model.maxPositions"),
    spelling("--padded-vocab-size N", "model.vocabSize"),
    spelling("--norm-epsilon X", "model.normEpsilon"),
    spelling("--rotary-base X", "model.rotaryBase"),
    spelling("--openai-gelu", "model.activation", "gelu-tanh"),
    spelling("--untie-embeddings-and-output-weights", "model.tiedEmbeddings", false),
    alias(["--group-query-attention", "--num-query-groups N"], "`model.kvHeads`", readGroups),
    alias(["--swiglu", "--disable-bias-linear", "--use-rotary-position-embeddings"], ARCHITECTURE, readArchitecture),
    alias("--normalization NAME", ARCHITECTURE, (words, line) =>
      readArchitecture(words, line, ["LayerNorm", "RMSNorm"]),
    ),
    alias("--position-embedding-type NAME", ARCHITECTURE, (words, line) =>
      readArchitecture(words, line, ["learned_absolute", "rope"]),
    ),
    alias("--rotary-percent X", "An error, unless it is 1", onlyAt(1, "the whole of each head is rotated")),
    refused(
      ["--squared-relu", "--apply-layernorm-1p", "--apply-residual-connection-post-layernorm", "--num-experts N"],
      "no architecture here has that. Leave it out",
    ),
    alias(
      ["--tokenizer-model FILE", "--vocab-file FILE", "--merge-file FILE"],
      "`tokenizer`. A `tokenizer.model` needs a `tokenizer.json` beside it, and the others the names `vocab.json`, `merges.txt` or `vocab.txt`",
      readTokenizerFile,
    ),
    alias("--tokenizer-type NAME", "A note, or an error if no tokenizer is named", (_, line) =>
      line.value("tokenizer") || line.words("--tokenizer-model") || line.words("--vocab-file")
        ? { note: "the tokenizer's files give its type" }
        : { refusal: "no tokenizer is named, so one would be trained. Give --tokenizer, or leave it out" },
    ),
  ],
);
