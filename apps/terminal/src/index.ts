export { formatAssessment } from "./assessment.js";
export { type Command, defineCommand } from "./command.js";
export {
  assessmentProgress,
  BACKEND_FLAGS,
  DATA_FLAGS,
  DECODING_FLAGS,
  dataProgress,
  downloadProgress,
  formatScores,
  jsonSetting,
  MODEL_PARALLEL_FLAGS,
} from "./conventions.js";
export * from "./examples.js";
export { formatDuration, formatTable, printable } from "./format.js";
export { runCommand, runProgram } from "./program.js";
export { Progress } from "./progress.js";
export { referencePage } from "./reference.js";
export { watchStopSignals } from "./signals.js";
export type { Output, Streams } from "./streams.js";
export {
  dryRunSetting,
  EXIT_FLAGS,
  PARALLEL_FLAGS,
  showDryRun,
  showTraining,
  TRAINING_FLAGS,
  unusedInTraining,
} from "./training.js";
