import { statSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "@offramp/base";
import { z } from "zod";
import { enclosingJobSize } from "./mpi/join.js";

const degree = z.int().min(1).max(65_536).default(1);
/** Each is a JavaScript engine of its own, in one process. */
const MOST_THREAD_RANKS = 256;

/** The config keys of a layout, for a schema to pick from. */
export const parallelSettings = {
  data: degree.describe("Copies of the model, each of which takes a part of every batch"),
  tensor: degree.describe("Ranks that share each layer's matrices and the vocabulary"),
  sequence: z
    .boolean()
    .default(false)
    .describe("Tensor ranks also share the tokens between the matrices, to save memory"),
  pipeline: degree.describe("Stages, each of which holds some of the layers"),
  zero: z
    .int()
    .min(0)
    .max(3)
    .optional()
    .describe("What data ranks share out: 1 the optimizer's state, 2 also gradients, 3 also weights. Default: 1"),
  fillBubbles: z
    .boolean()
    .default(false)
    .describe("Use a pipeline's idle time for partial passes. The gradient is then unbiased, but not the exact one"),
  transport: z
    .enum(["threads", "mpi"])
    .optional()
    .describe("What ranks are. Default: threads, but mpi with a hostfile, with tensorflow, or under mpirun or srun"),
  hostfile: z.string().min(1).optional().describe("An Open MPI hostfile that lists the machines and their slots"),
  maxRestarts: z
    .int()
    .min(0)
    .optional()
    .describe("How often to resume from the last checkpoint when a rank fails. Default: 3 if it hung, and otherwise 0"),
  timeoutSeconds: z
    .number()
    .min(1)
    .max(86_400)
    .optional()
    .describe("How long a rank's process may give no sign of life before it counts as hung. Default: 30"),
};

export interface LaunchSettings {
  readonly transport?: "threads" | "mpi" | undefined;
  readonly hostfile?: string | undefined;
  readonly timeoutSeconds?: number | undefined;
}

/** Where ranks run. */
export type Venue = { readonly size: number; readonly timeoutSeconds?: number | undefined } & (
  | { readonly kind: "alone" | "threads" | "joined" }
  | { readonly kind: "mpirun"; readonly hostfile: string | undefined }
);

/** Fills in the transport, and refuses settings that clash. */
export function chooseVenue(size: number, settings: LaunchSettings): Venue;
/** TensorFlow's ranks cannot be threads. */
export function chooseVenue(size: number, settings: LaunchSettings, usesTensorflow: boolean): Venue;
export function chooseVenue(
  size: number,
  { transport, hostfile, timeoutSeconds }: LaunchSettings,
  usesTensorflow: boolean = false,
): Venue {
  const enclosing = enclosingJobSize();
  if (transport === "threads" && hostfile) throw new InputError("--hostfile needs --transport mpi.");
  if (transport !== "threads" && enclosing) {
    if (hostfile) throw new InputError("This process is in a job already, which has its hosts. Leave out --hostfile.");
    if (enclosing === size) return { kind: "joined", size, timeoutSeconds };
    throw new InputError(
      `This process is one of ${enclosing} in a job, but the layout has ${size} ${size === 1 ? "rank" : "ranks"}. ` +
        `Make the parallel sizes multiply to ${enclosing}, or give --transport threads for a run of its own.`,
    );
  }
  if (hostfile && !statSync(hostfile, { throwIfNoEntry: false })?.isFile()) {
    throw new InputError(
      `The hostfile ${hostfile} is not a file. It needs a line such as "node1 slots=8" for each host.`,
    );
  }
  if (transport === "mpi" || hostfile || (!transport && size > 1 && usesTensorflow))
    return { kind: "mpirun", size, timeoutSeconds, hostfile: hostfile && resolve(hostfile) };
  if (size > 1 && usesTensorflow)
    throw new InputError("The tensorflow backend needs a process for each rank. Use --transport mpi.");
  if (size > MOST_THREAD_RANKS)
    throw new InputError(`${size} ranks are too many for one process. Use --transport mpi.`);
  return { kind: size === 1 ? "alone" : "threads", size, timeoutSeconds };
}
