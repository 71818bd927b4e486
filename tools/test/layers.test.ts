import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../src/workspace.js";

/** What each may import, besides whatever those may. */
const BELOW = {
  base: [],
  kernels: ["base"],
  "core-parallel": ["base"],
  tokenizer: ["base"],
  checkpoint: ["base"],
  data: ["tokenizer"],
  transformer: ["kernels", "core-parallel"],
  optimizer: ["kernels", "core-parallel"],
  "early-exit": ["transformer"],
  models: ["early-exit", "checkpoint", "tokenizer"],
  "text-generation": ["models"],
  report: ["base"],
  trainer: ["data", "optimizer", "text-generation", "report"],
  terminal: ["base"],
  pretrain: ["terminal", "trainer", "text-generation"],
  "tune-exits": ["terminal", "trainer", "text-generation"],
  serve: ["terminal", "text-generation"],
  cli: ["pretrain", "tune-exits", "serve"],
};

const allowedFor = (name) => BELOW[name].flatMap((lower) => [lower, ...allowedFor(lower)]);
const folders = ["packages", "apps"]
  .flatMap((group) => readdirSync(join(ROOT, group)).map((name) => ({ name, folder: join(ROOT, group, name) })))
  .filter(({ folder }) => existsSync(join(folder, "package.json")));

describe.each(folders)("$name", ({ name, folder }) => {
  const { dependencies = {}, peerDependencies = {} } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

  test("depends on nothing above it", () => {
    const ours = Object.keys(dependencies).flatMap((dependency) => /^@offramp\/(.*)/.exec(dependency)?.[1] ?? []);
    expect(allowedFor(name)).toEqual(expect.arrayContaining(ours));
  });

  test("imports only its own files and what it depends on", () => {
    const strays = [];
    for (const file of readdirSync(join(folder, "src"), { recursive: true }).filter((path) => path.endsWith(".ts"))) {
      const source = readFileSync(join(folder, "src", file), "utf8");
      for (const [, imported] of source.matchAll(
        /(?:^import |(?:^(?:import|export) [^;]*|^\} )from |import\()"([^"]+)"/gm,
      )) {
        const fine = imported.startsWith(".")
          ? join(folder, "src", file, "..", imported).startsWith(join(folder, "src"))
          : isBuiltin(imported) || /^(@[^/]+\/)?[^/]+/.exec(imported)[0] in { ...dependencies, ...peerDependencies };
        if (!fine) strays.push(`${file}: ${imported}`);
      }
    }
    expect(strays).toEqual([]);
  });
});
