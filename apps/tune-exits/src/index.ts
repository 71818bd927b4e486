export { tuneExitsCommand } from "./command.js";
