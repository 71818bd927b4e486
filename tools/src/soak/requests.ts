import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { loadGenerator } from "@offramp/text-generation";
import { median } from "../bench/statistics.js";
import { writeDemoCorpus } from "../demo-corpus.js";
import { REAL_MODELS } from "../workspace.js";

const REQUESTS = 500;
const WINDOW = 100;
const CLIENTS = 8;

const residentMegabytes = (): number => process.memoryUsage.rss() / 1e6;

/** Memory must be level over many requests, of which a fifth are aborted and a tenth walked away from. */
export async function checkRequestMemory(scratch: string): Promise<void> {
  const text = await readFile((await writeDemoCorpus(scratch)).validation, "utf8");
  for (const id of REAL_MODELS) {
    const before = residentMegabytes();
    const generator = await loadGenerator(id);
    const megabytes: number[] = [];
    let [started, aborted] = [0, 0];
    const request = async (index: number): Promise<void> => {
      const prompt = text.slice(index * 300, index * 300 + 20 + ((index * 379) % 1200));
      const signal = index % 5 === 0 ? AbortSignal.timeout((index * 7) % 300) : undefined;
      let tokens = 0;
      try {
        for await (const _ of generator.stream(prompt, {
          seed: index,
          maxTokens: 16 + (index % 64),
          topP: 0.9,
          signal,
        })) {
          if (index % 10 === 3 && ++tokens === 5) break;
        }
      } catch (error) {
        if (error !== signal?.reason) throw error;
        aborted++;
      }
      megabytes.push(residentMegabytes());
    };
    await Promise.all(
      Array.from({ length: CLIENTS }, async () => {
        while (started < REQUESTS) await request(started++);
      }),
    );
    await generator.dispose();
    const windows = Array.from({ length: REQUESTS / WINDOW }, (_, at) =>
      median(megabytes.slice(at * WINDOW, (at + 1) * WINDOW)),
    );
    const after = residentMegabytes();
    const sizes = windows.map((size) => size.toFixed(0)).join(", ");
    console.log(
      `${id}: ${aborted} aborted; median resident MB in each ${WINDOW} requests: ${sizes}; ${before.toFixed(0)} before loading and ${after.toFixed(0)} after dispose`,
    );
    assert.ok(aborted > 0);
    assert.ok((windows.at(-1) as number) <= 1.05 * (windows[1] as number), "memory must stay within 5%");
    assert.ok(after < before + 100, "dispose must give the memory back");
  }
}
