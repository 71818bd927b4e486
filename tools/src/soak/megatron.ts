import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openDataset, prepareDataset } from "@offramp/data";
import { type Tokenizer, trainTokenizer } from "@offramp/tokenizer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";

/** Documents, each of sequences, each of ids. */
type Documents = number[][][];

/** megatron-core's IndexedDataset reads what we write, and we read what its builder writes, in 16 and 32 bits. */
export async function checkMegatron(scratch: string): Promise<void> {
  const python = await findPython("megatron");
  const { validation: data } = await writeDemoCorpus(scratch);
  const lines = (await readFile(data, "utf8")).trim().split("\n");
  const texts = lines.map((line) => (JSON.parse(line) as { text: string }).text);
  const narrow = await trainTokenizer(texts, { vocabSize: 1000 });
  // The ids are moved up past 16 bits, which saves training a vocabulary of that size.
  const wide: Tokenizer = {
    ...narrow,
    vocabSize: narrow.vocabSize + 65_000,
    encodeDocument: (text) => narrow.encodeDocument(text).map((id) => id + 65_000),
  };

  for (const [dtype, tokenizer] of Object.entries({ uint16: narrow, int32: wide })) {
    const documents = texts.map((text) => [...tokenizer.encodeDocument(text), tokenizer.endOfTextId as number]);
    const [ours, theirs, merged] = ["ours", "theirs", "merged"].map((name) => join(scratch, `${name}-${dtype}`)) as [
      string,
      string,
      string,
    ];
    await prepareDataset({ paths: [data], tokenizer, prefix: ours, threads: 1 });
    const inSentences: Documents = documents.map((ids) => [ids.slice(0, 20), ids.slice(20)]);
    const request = join(scratch, "request.json");
    await writeFile(
      request,
      JSON.stringify({ read: [ours], write: [{ prefix: theirs, dtype, documents: inSentences }] }),
    );
    const { stdout } = await $`${python} ${pythonScript("megatron_files.py")} ${request}`.quiet();
    const [read] = JSON.parse(stdout.trim().split("\n").at(-1) as string) as Documents[];
    assert.deepEqual(
      read,
      documents.map((ids) => [ids]),
    );

    const { stream, ...counts } = await openDataset({ paths: [theirs], tokenizer, cacheDir: scratch });
    assert.deepEqual([...stream.read(0, stream.length)], documents.flat());
    assert.equal(counts.documents, documents.length);
    stream.close();
    // Copying their files finds the ends of their documents, so it must give ours again.
    await prepareDataset({ paths: [theirs], tokenizer, prefix: merged });
    assert.deepEqual(await readFile(`${merged}.idx`), await readFile(`${ours}.idx`));
    console.log(`${dtype}: ${counts.documents} documents and ${counts.tokens} tokens are the same, both ways`);
  }
}
