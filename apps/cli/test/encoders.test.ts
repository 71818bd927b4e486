import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../packages/checkpoint/test/scratch.js";
import { encoderFixture, expectedOf } from "../../../packages/models/test/encoders/tiny-encoders.js";
import { offramp } from "./in-process.js";

/** Runs a command on a fixture and a file of texts. */
async function run(command, name, texts, ...flags) {
  const file = join(scratchFolder(), "texts.jsonl");
  writeFileSync(file, texts.map((prompt) => `${JSON.stringify({ prompt })}\n`).join(""));
  const shared = ["--prompts", file, "--weight-type", "fp32", "--threads", "1"];
  const result = await offramp([command, encoderFixture(name), ...shared, ...flags]);
  return {
    ...result,
    lines: result.stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line)),
  };
}

test("embed writes a line for each text, and cuts none unless it is asked to", async () => {
  const { texts, asQueries } = expectedOf("embedder");
  expect(await run("embed", "embedder", texts)).toMatchObject({
    ...{ status: 2, stdout: "" },
    stderr: expect.stringMatching(/texts.jsonl, line 5 has \d+ tokens.*--truncate/s),
  });
  const { lines, stderr } = await run("embed", "embedder", texts, "--truncate", "--prompt-name", "query");
  expect(stderr).toMatch(/Cut short: .*line 5\./);
  expect(lines).toEqual(
    asQueries.map((vector, at) => ({
      embedding: vector.map((value) => expect.closeTo(value, 4)),
      truncated: at === 4 || undefined,
    })),
  );
});

test("rerank writes a line for each document, best first", async () => {
  const { inputs, logits } = expectedOf("reranker");
  const documents = inputs.slice(5, 8).map(([, document]) => document);
  const { lines } = await run("rerank", "reranker", documents, "--query", inputs[5][0], "--json");
  const order = [0, 1, 2].sort((one, other) => logits[5 + other][0] - logits[5 + one][0]);
  expect(lines).toEqual(order.map((index) => ({ index, score: expect.closeTo(logits[5 + index][0], 4) })));
});

test("embed and rerank read a CSV file's column", async () => {
  const file = join(scratchFolder(), "tickets.csv");
  writeFileSync(file, "id,text\r\n7,a\r\n");
  const refused = await offramp(["rerank", encoderFixture("reranker"), "--query", "a", "--prompts", file]);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("--prompt-field") });
  const flags = ["--prompts", file, "--prompt-field", "text", "--weight-type", "fp32", "--threads", "1"];
  const { stdout } = await offramp(["embed", encoderFixture("embedder"), ...flags]);
  expect(JSON.parse(stdout).embedding).toEqual(
    expectedOf("embedder").embeddings[1].map((value) => expect.closeTo(value, 4)),
  );
});
