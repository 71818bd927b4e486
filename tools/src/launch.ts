// Runs one of the apps' commands for a root script. pnpm starts scripts at the root, but paths are the caller's.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

const [command = ""] = process.argv.splice(2, 1);
const url = pathToFileURL(resolve(command)).href;
if (process.env.INIT_CWD) process.chdir(process.env.INIT_CWD);
await import(url);
