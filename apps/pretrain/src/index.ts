export { pretrainCommand } from "./command.js";
