// For Offramp's other packages, which pin this one's version. It may change in any release.

export { serveCommand } from "./command.js";
