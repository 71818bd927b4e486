import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { trainTokenizer } from "@offramp/tokenizer";
import { expect, test } from "vitest";
import { mockHub } from "../../../packages/models/test/mock-hub.js";
import { smallRun } from "../../../packages/trainer/test/small-run.js";
import { offrampIn } from "./in-process.js";

test("prepare and pretrain take a tokenizer from the Hub, and a run resumes without it", async () => {
  const cwd = dirname(smallRun().out);
  await (await trainTokenizer(["the nation"], { vocabSize: 260 })).save(join(cwd, "source"));
  const hub = await mockHub({
    "tokenizer.json": readFileSync(join(cwd, "source", "tokenizer.json")),
    "model.safetensors": "unused",
  });
  const run = async (line, status = 0) => {
    const result = await offrampIn(cwd, `${line} --data text.txt`);
    expect(result.status, result.stderr).toBe(status);
    return result;
  };
  const pretrain =
    "pretrain --layers 1 --exits none --hidden 16 --heads 2 --seq-length 16 --batch-size 2 --threads 1 --steps 1";

  await run("prepare --tokenizer acme/tiny --out tokens --cache-dir cache");
  expect(existsSync(join(cwd, "cache", "hub", "models--acme--tiny"))).toBe(true);
  expect((await run(`${pretrain} --tokenizer acme/tiny --cache-dir cache`)).stderr).toMatch(/vocabulary of 260/);
  expect(hub.served).toEqual(["tokenizer.json"]);

  hub.requests = [];
  expect((await run(`${pretrain} --tokenizer acme/tiny --cache-dir other`)).stderr).toMatch(/already finished/);
  expect(hub.requests).toEqual([]);
  expect((await run(`${pretrain} --tokenizer acme/typo`, 2)).stderr).toMatch(/acme\/typo does not exist/);
});
