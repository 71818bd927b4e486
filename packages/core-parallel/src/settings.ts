// A subpath of its own, so that a rank which only talks to others does not import zod.
import { z } from "zod";

const degree = z.int().min(1).max(65_536).default(1);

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
    .describe(
      "What ranks are. Default: threads, but mpi on GPUs, with a hostfile or tensorflow, or under mpirun or srun",
    ),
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
