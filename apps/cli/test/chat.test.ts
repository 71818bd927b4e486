import { PassThrough, Readable } from "node:stream";
import { runCommand } from "@offramp/terminal";
import { afterEach, expect, test, vi } from "vitest";
import { scriptedModel } from "../../serve/test/scripted-model.js";
import { recorder } from "../../terminal/test/harness.js";
import { chatCommand } from "../src/commands/chat/command.js";
import { pipedInput, readMessage } from "../src/commands/chat/input.js";

const model = await scriptedModel(256);
afterEach(() => vi.restoreAllMocks());

function chat(stdin, flags, streams = { stdout: recorder(), stderr: recorder() }) {
  vi.spyOn(process, "stdin", "get").mockReturnValue(stdin);
  const argv = [model, "--threads", "1", ...flags];
  return runCommand(chatCommand, { name: "chat", version: "0" }, argv, streams).then((status) => ({
    ...{ status, stdout: streams.stdout.text, stderr: streams.stderr.text },
  }));
}

const piped = (...chunks) => Readable.from(chunks.map((chunk) => Buffer.from(chunk)));

async function messagesIn(stdin, encoding = undefined) {
  const [input, texts] = [pipedInput(stdin, encoding), []];
  for (let entry = await readMessage(input); entry; entry = await readMessage(input)) texts.push(entry.text);
  return texts;
}

test("piped input has a message on each line, or between triple quotes", async () => {
  const text = '\ufeffone\r\n\r\n"""\r\né\r\n\r\n/clear\r\n"""\r\n"""a"""\r\nlast';
  const messages = ["one", "é\n\n/clear", "a", "last"];
  expect(await messagesIn(piped(...[...Buffer.from(text)].map((byte) => [byte])))).toEqual(messages);
  expect(await messagesIn(piped(Buffer.from(text, "utf16le")), "utf-16le")).toEqual(messages);
  await expect(messagesIn(piped(Buffer.from(text, "utf16le")))).rejects.toThrow(/not UTF-8.*`encoding`/);
  await expect(messagesIn(piped('"""open'))).rejects.toThrow(/ended inside/);
});

test("--json gives a line for each reply, and each turn reuses the last", async () => {
  const lines = ["Think", "Loop", "/continue", "/undo", "Escape", "/clear", "/etc", "/exit", "unread"];
  const { status, stdout } = await chat(piped(lines.join("\n")), [
    "--json",
    "--max-tokens",
    "10",
    "--system",
    "Be brief.",
  ]);
  const replies = stdout.trim().split("\n").map(JSON.parse);
  expect(status).toBe(0);
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(replies).toMatchObject([
    { text: "Warm.", reasoning: "hu", finishReason: "stop", stats: { reusedTokens: 0 } },
    { text: "lololololo", finishReason: "length" },
    { text: "lololololo", finishReason: "length" },
    { text: "\x1bc\x7f", promptTokens: replies[1].promptTokens + 2 },
    { text: "Warm.", promptTokens: replies[0].promptTokens - 1 },
  ]);
  expect(replies[2].stats.reusedTokens).toBeGreaterThan(replies[1].promptTokens - 17);
});

test("piped replies cannot drive a terminal, and a full context ends the command", async () => {
  expect(await chat(piped("Escape\nThink\nLoop\nHi\n"), ["--no-thinking"])).toEqual({
    status: 2,
    stdout: expect.stringMatching(/^\\x1bc\\x7f\nWarm\.\n[lo]+\n$/),
    stderr: expect.stringMatching(/error: .*filled the context of 256 tokens.*\/trim/),
  });
});

test("at a terminal, Ctrl-C stops a reply, a paste is one message and /trim makes room", async () => {
  const stdin = Object.assign(new PassThrough(), { isTTY: true, setRawMode: vi.fn() });
  const stderr = Object.assign(new PassThrough(), { isTTY: true, columns: 80, text: "" });
  stderr.on("data", (text) => Object.assign(stderr, { text: stderr.text + text }));
  const stdout = recorder({ isTTY: true });
  const ended = chat(stdin, ["--stats"], { stdout, stderr });
  const type = async (keys, answer) => {
    stderr.text = "";
    stdin.write(keys);
    await expect.poll(() => stderr.text, { interval: 2, timeout: 15_000 }).toMatch(answer);
  };
  await type("discarded\x03\x03/nonsense\r", /Ctrl-D or \/exit.*no command \/nonsense/s);
  await type("\x1b[200~/clear\rThink\r\x1b[201~\r", /Thinking: .*hu.*tokens read: 31\b/s);
  expect(stdout.text).toBe("Warm.\n");

  vi.spyOn(stdout, "write").mockImplementationOnce(() => stdin.emit("data", "typed ahead\x03"));
  await type("Loop\r", /Stopped\. \/continue writes more/);
  await type("/retry\r", /filled the context/);
  await type("Hi\r", /\/trim then sends your message/);
  await type("/trim\r", /forgotten: 1, kept: 2.*tokens read/s);
  expect(stdout.text).toMatch(/[lo]\nWarm\.\n$/);
  stdin.write("\x04");
  expect((await ended).status).toBe(0);
  expect(stdin.setRawMode).toHaveBeenLastCalledWith(false);
});
