import assert from "node:assert/strict";
import { once } from "node:events";
import type { Project } from "./project.js";

const TOKENS = 4;

/** Starts a server, and asks it for a completion and for the playground, whose files are published apart from the code. */
export async function checkServer({ run }: Project, command: readonly string[]): Promise<void> {
  const server = run({ nothrow: true })`${command}`;
  const ready = await Promise.race([once(server.stdout, "data"), server.then(() => undefined)]);
  if (!ready) throw new Error(`The server ended early: ${(await server).stderr}`);
  try {
    const { url } = JSON.parse(String(ready)) as { url: string };
    const ask = async (path: string, init?: RequestInit): Promise<string> => {
      const response = await fetch(new URL(path, url), init);
      const text = await response.text();
      assert(response.ok, `${path} gave ${response.status}: ${text}`);
      return text;
    };
    for (const path of ["/", "/playground/main.js", "/playground/style.css"]) await ask(path);
    const completion = await ask("/v1/completions", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ prompt: "The", max_tokens: TOKENS, ignore_eos: true }),
    });
    assert.equal(JSON.parse(completion).usage.completion_tokens, TOKENS);
  } finally {
    if (!server.output) await server.kill();
    await server;
  }
}
