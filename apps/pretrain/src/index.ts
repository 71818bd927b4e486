export { pretrainCommand } from "./command.js";
export { finetuneCommand } from "./finetune.js";
