export { formatAssessment } from "./assessment.js";
export { type Command, type Context, defineCommand } from "./command.js";
export {
  assessmentProgress,
  dataProgress,
  downloadProgress,
  formatScores,
  jsonSetting,
} from "./conventions.js";
export * from "./examples.js";
export { formatTable, printable } from "./format.js";
export { runCommand, runProgram } from "./program.js";
export { Progress } from "./progress.js";
export { referencePage } from "./reference.js";
export * from "./shared-flags.js";
export { watchStopSignals } from "./signals.js";
export type { Output, Streams } from "./streams.js";
export {
  dryRunSetting,
  showDryRun,
  showTraining,
  unusedInTraining,
} from "./training.js";
