import { fileURLToPath } from "node:url";
import { pythonScript } from "../../python.js";
import { TUNED_MALLOC } from "../tuned-malloc.js";
import { cachedGguf, cachedNodeLlamaCpp } from "./peer-files.js";
import type { Settings } from "./protocol.js";
import { PREFILL_TOKENS } from "./workload.js";

/** What every contender is timed on. */
export const MEASURES = ["decode", "prefill"] as const;
export type Measure = (typeof MEASURES)[number];

/** Alternatives for some of a peer's settings. The first holds until they have been compared. */
export interface Choice {
  readonly among: readonly Settings[];
  /** Where the other measure cannot depend on it. */
  readonly onlyFor?: Measure;
}

export interface Launch {
  readonly python: string;
  readonly folder: string;
  readonly threads: string;
}

export interface Entrant {
  readonly name: string;
  readonly role: "ours" | "llama.cpp" | "reference";
  readonly command: (launch: Launch) => Promise<string[]>;
  readonly env?: Readonly<Record<string, string>>;
  readonly choices: readonly Choice[];
}

function compiledScript(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

function eachOf(name: string, ...values: Settings[string][]): Choice {
  return { among: values.map((value) => ({ [name]: value })) };
}

const LLAMA_CPP_CHOICES: readonly Choice[] = [
  eachOf("contextSize", 2 * PREFILL_TOKENS),
  // These two are compared together, because each kind of attention has its own kernels for each type of cache.
  {
    among: [true, false].flatMap((flashAttention) =>
      ["f16", "bf16", "f32"].map((cacheType) => ({ flashAttention, cacheType })),
    ),
  },
  // Weights that are read in, and not mapped, get huge pages from the tuned malloc.
  eachOf("mmap", false, true),
  { ...eachOf("microBatch", PREFILL_TOKENS, PREFILL_TOKENS / 2, PREFILL_TOKENS / 4), onlyFor: "prefill" },
];

export const TRANSFORMERS: Entrant = {
  name: "transformers",
  role: "reference",
  command: async ({ python, folder, threads }) => [python, pythonScript("decode_transformers.py"), folder, threads],
  env: TUNED_MALLOC,
  choices: [eachOf("dtype", "float32", "bfloat16")],
};

export const ENTRANTS: readonly Entrant[] = [
  {
    name: "offramp",
    role: "ours",
    command: async ({ folder, threads }) => [process.execPath, compiledScript("../decode-ours.js"), folder, threads],
    choices: [],
  },
  {
    name: "llama-cpp-python",
    role: "llama.cpp",
    command: async ({ python, folder, threads }) => {
      return [python, pythonScript("decode_llama_cpp.py"), await cachedGguf(python, folder), threads];
    },
    env: TUNED_MALLOC,
    choices: [...LLAMA_CPP_CHOICES, eachOf("threadPool", true, false), eachOf("repack", true, false)],
  },
  {
    name: "node-llama-cpp",
    role: "llama.cpp",
    command: async ({ python, folder, threads }) => {
      const script = compiledScript("node-llama-cpp-peer.js");
      return [process.execPath, script, await cachedGguf(python, folder), threads, await cachedNodeLlamaCpp()];
    },
    env: TUNED_MALLOC,
    // Its addon offers no thread pool, and always repacks where it can.
    choices: LLAMA_CPP_CHOICES,
  },
  TRANSFORMERS,
];
