// The process of one stage. Its arguments are the stage's name and its context.
import { isInputError } from "@offramp/base";
import { STAGES, type Stage } from "./stages.js";

const [name, context = ""] = process.argv.slice(2);
try {
  await (STAGES.find((stage) => stage.name === name) as Stage).run(JSON.parse(context));
} catch (error) {
  console.error("FAILED:", isInputError(error) && !error.cause ? error.message : error);
  process.exitCode = 1;
}
// A part that failed may have left a thread or a process open.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
