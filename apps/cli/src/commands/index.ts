import { finetuneCommand, pretrainCommand } from "@offramp/pretrain";
import { serveCommand } from "@offramp/serve";
import type { Command } from "@offramp/terminal";
import { tuneExitsCommand } from "@offramp/tune-exits";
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
