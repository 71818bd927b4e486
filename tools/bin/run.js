// Starts the tool that its first argument names. It is JavaScript because it has to speak before anything is built.
import { existsSync } from "node:fs";

const [name] = process.argv.splice(2, 1);
const tool = new URL(`../dist/${name}.js`, import.meta.url);
if (!existsSync(tool)) {
  console.error('Offramp is not built. Run "npx -y pnpm@10.34.10 bootstrap".');
  process.exit(1);
}
await import(tool.href);
