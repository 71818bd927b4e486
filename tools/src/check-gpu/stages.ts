import type { DeviceName } from "../bench/options.js";
import type { Context } from "./context.js";

export interface Stage {
  readonly name: string;
  /** After this long it is killed. */
  readonly seconds: number;
  /** Those on which it runs without being named. Default: all. */
  readonly devices?: readonly DeviceName[];
  run(context: Context): Promise<void>;
}

const speedOfTraining = (): Promise<typeof import("./training-speed.js")> => import("./training-speed.js");

/** The most valuable first, since the whole check has a limit too. Each loads its code only in its own process. */
export const STAGES: readonly Stage[] = [
  { name: "build", seconds: 150, run: async (context) => (await import("./build.js")).build(context) },
  { name: "ops", seconds: 120, run: async (context) => (await import("./ops.js")).checkOps(context) },
  { name: "training", seconds: 90, run: async (context) => (await import("./training.js")).checkTraining(context) },
  { name: "decoding", seconds: 90, run: async (context) => (await import("./decoding.js")).checkDecoding(context) },
  {
    name: "gpt2-speed",
    seconds: 90,
    run: async (context) => (await speedOfTraining()).timeTraining(context, "gpt2-124m", ["eager"]),
  },
  {
    name: "decoding-speed",
    seconds: 120,
    run: async (context) => (await import("./decoding-speed.js")).timeDecoding(context),
  },
  { name: "ranks", seconds: 120, run: async (context) => (await import("./ranks.js")).checkRanks(context) },
  {
    name: "llama-speed",
    seconds: 270,
    // It meets both peers in one stage, so that its initial weights are drawn once. Compiling for a CPU takes a minute.
    run: async (context) =>
      (await speedOfTraining()).timeTraining(context, "llama-1b", context.device === "cpu" ? ["eager"] : undefined),
  },
  {
    name: "gpt2-compiled",
    seconds: 180,
    devices: ["cuda", "mps"],
    run: async (context) => (await speedOfTraining()).timeTraining(context, "gpt2-124m", ["compiled"]),
  },
];
