import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { join, posix, relative } from "node:path";
import { expect, test } from "vitest";
import { runLimited } from "../dist/check-gpu/limited.js";
import { packedPaths } from "../dist/check-gpu/pack.js";
import { exitStatusOf } from "../dist/check-gpu/run.js";
import { ROOT } from "../dist/workspace.js";

const TESTS = "packages/kernels/test";

test("only a check whose stages all pass exits with 0", () => {
  const statusOf = (...statuses) => exitStatusOf(statuses.map((status) => ({ status })));
  expect(statusOf("passed", "passed")).toBe(0);
  expect(statusOf("passed", "incomplete")).toBe(3);
  for (const bad of ["failed", "timed out", "interrupted", "not run"]) expect(statusOf("incomplete", bad)).toBe(1);
});

test.skipIf(process.platform === "win32")("a stage that hangs is killed, and what it printed is kept", async () => {
  const [stop, output] = [new AbortController(), []];
  const onOutput = (text) => {
    output.push(text);
    stop.abort();
  };
  const hanging = ["sh", "-c", "trap '' TERM; echo begun; sleep 600"];
  expect(await runLimited(hanging, { env: process.env, signal: stop.signal, onOutput })).toBe("SIGKILL");
  expect(output).toEqual(["begun\n"]);
});

test.skipIf(process.platform === "win32")("every link in the archive leads to a package that is in it", () => {
  const paths = packedPaths();
  const links = paths.filter((path) => lstatSync(join(ROOT, path)).isSymbolicLink());
  expect(links).toEqual(expect.arrayContaining(["node_modules/vitest", "tools/node_modules/@offramp/kernels"]));
  const targets = links.map((link) => relative(ROOT, realpathSync(join(ROOT, link))));
  expect(targets.filter((target) => !paths.includes(target) && !paths.includes(`${target}/package.json`))).toEqual([]);
  expect(paths.filter((path) => /tfjs-node-gpu|prebuilds|datasets-sotu/.test(path))).toEqual([]);
});

test("the archive has all that the tests of the ops import from other folders", () => {
  const [paths, seen] = [
    packedPaths(),
    new Set(["op-table", "decoding", "logits", "combine"].map((name) => `${TESTS}/${name}.test.ts`)),
  ];
  for (const file of seen) {
    expect(
      paths.some((path) => file === path || file.startsWith(`${path}/`)),
      file,
    ).toBe(true);
    for (const [, imported] of readFileSync(join(ROOT, file), "utf8").matchAll(/ from "(\.[^"]+)\.js";/g))
      if (!imported.includes("/src/")) seen.add(posix.join(posix.dirname(file), `${imported}.ts`));
  }
});
