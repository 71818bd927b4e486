import { finetuneCommand, pretrainCommand } from "@offramp/pretrain/internal";
import { serveCommand } from "@offramp/serve/internal";
import type { Command } from "@offramp/terminal/internal";
import { tuneExitsCommand } from "@offramp/tune-exits/internal";
import { doctorCommand } from "./doctor.js";
import { evalCommand } from "./eval.js";
import { exportCommand } from "./export.js";
import { generateCommand } from "./generate.js";
import { prepareCommand } from "./prepare.js";
import { setupTensorflowCommand } from "./setup-tensorflow.js";

export const COMMANDS: readonly Command[] = [
  pretrainCommand,
  finetuneCommand,
  tuneExitsCommand,
  generateCommand,
  serveCommand,
  evalCommand,
  prepareCommand,
  exportCommand,
  doctorCommand,
  setupTensorflowCommand,
];
