import { join } from "node:path";
import { $ } from "zx";
import { ROOT } from "../workspace.js";

/** Compiles `tools/NAME.cc` for this CPU into `folder`, and returns the program's path. */
export async function compileTool(name: string, folder: string): Promise<string> {
  const [source, program] = [join(ROOT, "tools", `${name}.cc`), join(folder, name)];
  await $`${process.env.CXX ?? "c++"} -std=c++17 -O2 -march=native -pthread ${source} -o ${program}`;
  return program;
}
