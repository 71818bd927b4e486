import { readdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { chooseGguf } from "../../src/gguf/file-names.js";
import { identifyBase, locateModel, openTokenizer } from "../../src/index.js";
import { openFolder } from "../../src/open-model.js";
import { mockHub } from "../mock-hub.js";
import { bytesOf, refusal } from "./files.js";

const snapshotOf = (hub) => join(hub.folder, "snapshots", hub.commit);

test.each([
  [["m-Q8_0", "m-Q4_K_M", "m-F16"], undefined, "m-Q4_K_M"],
  [["m-q4_0", "m-q8_0"], undefined, "m-q8_0"],
  [["only", "mmproj-Q8_0", "imatrix"], undefined, "only"],
  [["m-BF16", "m.F16", "mmproj-F16"], "f16", "m.F16"],
  [["m-Q4_0_4_4", "m-Q4_0"], "Q4_0", "m-Q4_0"],
  [["m-UD-Q6_K", "m-Q6_K", "m-Q6_K-00001-of-00002"], "Q6_K", "m-Q6_K"],
  [["a-Q4_0", "b-Q4_0"], "b-Q4_0.gguf", "b-Q4_0"],
  [["a-Q4_0", "b-Q4_0"], "Q4_0", /several.*: a-Q4_0.gguf, b-Q4_0.gguf\.$/],
  [["m-Q4_0", "m-F16"], undefined, /several.*: m-F16.gguf, m-Q4_0.gguf\.$/],
  [["m-Q4_K_M"], "Q4_K", /no GGUF file of the type Q4_K.*: m-Q4_K_M.gguf\.$/],
  [[], "Q4_0", /has no GGUF file. Leave out ":Q4_0"/],
])("among %j, the tag %s gives %s", (stems, tag, expected) => {
  const choose = () => chooseGguf("acme/tiny", ["README.md", ...stems.map((stem) => `${stem}.gguf`)], tag);
  if (typeof expected === "string") expect(choose()).toBe(`${expected}.gguf`);
  else expect(choose).toThrow(expected);
});

test("an id fetches one model alone, which then opens offline and as the base of exits", async () => {
  const [first, second] = [1, 2].map((part) => `Q8_0/tiny-Q8_0-0000${part}-of-00002.gguf`);
  const hub = await mockHub({
    ...{ "config.json": "{}", "tiny-Q4_K_M.gguf": bytesOf("mixed") },
    ...{ [first]: bytesOf("llama"), [second]: bytesOf("llama-00002-of-00002.gguf") },
  });
  const usual = await locateModel("acme/tiny");
  expect([usual, readdirSync(snapshotOf(hub))]).toEqual([
    join(snapshotOf(hub), "tiny-Q4_K_M.gguf"),
    ["tiny-Q4_K_M.gguf"],
  ]);
  const split = await locateModel("acme/tiny:q8_0@main");
  expect(relative(snapshotOf(hub), split)).toBe(join(first));
  const base = await identifyBase("acme/tiny:q8_0", split);
  expect(base).toMatchObject({ model: "acme/tiny:tiny-Q8_0-00001-of-00002.gguf", revision: hub.commit });
  const exits = scratchFolder();
  writeFileSync(join(exits, "exits.json"), JSON.stringify({ formatVersion: 1, base }));
  expect(await locateModel(exits)).toEqual({ exits, base: split });

  vi.stubEnv("HF_HUB_OFFLINE", "1");
  const onNotice = vi.fn();
  expect(await locateModel("acme/tiny", { onNotice })).toBe(usual);
  expect(await locateModel(exits, { onNotice })).toEqual({ exits, base: split });
  expect(onNotice).not.toHaveBeenCalled();
  await expect(locateModel("acme/tiny:F16")).rejects.toMatchObject(refusal(/HF_HUB_OFFLINE/));
});

test("safetensors outrank GGUF, unless there is a tag", async () => {
  const usual = { "config.json": '{"model_type": "gpt2"}', "tokenizer.json": "{}", "model.safetensors": "" };
  const hub = await mockHub({ ...usual, "tiny-F16.gguf": bytesOf("gpt2") });
  await (await openFolder(await locateModel("acme/tiny:F16"))).weights.close();
  expect(await locateModel("acme/tiny")).toBe(snapshotOf(hub));
});

test("a model that cannot run is refused before it is downloaded, and still gives its tokenizer", async () => {
  const bytes = bytesOf("mixed");
  bytes.write("mamba", bytes.indexOf("llama"));
  const hub = await mockHub({ "tiny.gguf": bytes });
  await expect(locateModel("acme/tiny")).rejects.toMatchObject(refusal(/tiny.gguf in acme\/tiny: .* is mamba/));
  expect(readdirSync(hub.home)).toEqual([]);
  expect((await openTokenizer("acme/tiny")).vocabSize).toBe(32);
});

test("a mirror that cannot list files needs the file's name", async () => {
  const hub = await mockHub({ "tiny-F16.gguf": bytesOf("gpt2") });
  hub.intercept = ({ path }, response) => path.startsWith("/api/") && response.writeHead(404).end();
  await expect(locateModel("acme/tiny:F16")).rejects.toMatchObject(refusal(/give the GGUF file's name/));
  expect(await locateModel("acme/tiny:tiny-F16.gguf")).toBe(join(snapshotOf(hub), "tiny-F16.gguf"));
});
