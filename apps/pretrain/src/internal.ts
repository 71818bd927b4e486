// For Offramp's other packages, which pin this one's version. It may change in any release.

export { pretrainCommand } from "./command.js";
export { finetuneCommand } from "./finetune.js";
