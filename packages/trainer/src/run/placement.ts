// Where a run is to take place. `device` auto chooses only for a new one: a stored run stays where it was.

import { InputError, isInputError, refuseIf } from "@offramp/base";
import { backendSettings, expectedNativePrecision, openBackend, usesTorchGpu } from "@offramp/kernels";
import { z } from "zod";
import type { Target } from "../budget.js";
import type { ShapedConfig } from "../config/resolve.js";
import type { Hardware } from "../hardware.js";
import { openRanks, type Ranks } from "./ranks.js";
import type { Plan, Recipe } from "./recipe.js";
import { hardwareOf, readRunFile } from "./run-file.js";

const choiceSchema = z.object({ backend: backendSettings.backend, device: backendSettings.device });
type Choice = Pick<ShapedConfig, "backend" | "device">;

/** Fills in what the settings leave open from the run in their folder, unless they name other hardware. */
export async function onEarlierHardware<Settings extends Choice>(
  recipe: Omit<Recipe<Settings>, "plan">,
  settings: Settings,
): Promise<Settings> {
  // The plan reads this file again once it has the lock, and reports what is wrong with it.
  const earlier = await readRunFile(recipe.folderOf(settings), recipe.command, choiceSchema).catch(() => undefined);
  if (!earlier) return settings;
  const { backend, onHost } = hardwareOf(earlier);
  if ((settings.backend ?? backend) !== backend) return settings;
  if (onHost) return settings.device === "auto" ? { ...settings, device: "cpu" } : settings;
  return settings.device === "cpu"
    ? settings
    : { ...settings, backend: choiceSchema.shape.backend.safeParse(backend).data };
}

/** A GPU's run does not go on unasked on the CPU, which is what a driver's fault would otherwise cause. */
export async function openHardware(ranks: Ranks, { run, config }: Pick<Plan, "run" | "config">): Promise<Hardware> {
  const earlier = run.earlier && hardwareOf(run.earlier);
  const opening = openRanks(ranks, config, run.hooks);
  if (earlier?.onHost !== false || earlier.backend !== config.backend || config.device !== "auto") return opening;
  const remedy = `The run in ${run.folder} was on a GPU. To go on with it on the CPU, give \`device\` cpu.`;
  const hardware = await opening.catch((error: unknown) => {
    throw isInputError(error) ? new InputError(`${error.problem} ${remedy}`, { cause: error }) : error;
  });
  refuseIf(hardware.onHost, `No GPU was found. ${remedy}`);
  return hardware;
}

/** For a dry run, which compiles nothing. If the settings want a GPU that is not here, it plans for the CPU and says why. */
export async function expectedHardware(config: ShapedConfig): Promise<Target & { problem?: string }> {
  const { backend, device, training } = config;
  const name = backend ?? "native";
  // Before the kernels are built it plans for fp32, which takes the most memory.
  const usual = name === "native" ? await expectedNativePrecision("preset" in config) : undefined;
  const onCpu = { name, precision: training.precision ?? usual ?? "fp32", onHost: true } as const;
  if (backend === "tensorflow") return { ...onCpu, onHost: device !== "cuda" };
  const options = { backend, device, precision: training.precision ?? "fastest" } as const;
  try {
    if (!(await usesTorchGpu(options))) return onCpu;
    const ops = await openBackend(options);
    return { name: ops.name, precision: ops.precision, onHost: ops.onHost, memoryBytes: ops.memory?.()?.total };
  } catch (error) {
    if (!isInputError(error)) throw error;
    return { ...onCpu, problem: error.problem };
  }
}
