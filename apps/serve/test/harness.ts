import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import OpenAI from "openai";
import { afterAll, expect } from "vitest";
import { byteModel, byteTokenizer } from "../../../packages/text-generation/test/byte-model.js";
import { startServer } from "../src/server.js";
import { serveSettingsSchema } from "../src/settings.js";

export const END = byteTokenizer.endOfTextId;
export const idsOf = (text) => byteTokenizer.encodeDocument(text);
/** A bias that makes a reply of only these characters. */
export const only = (characters) => Object.fromEntries(idsOf(characters).map((id) => [id, 100]));

const TEMPLATE =
  "{% for message in messages %}[{{ message.role }}{{ message.name }}]{{ message.content }}{% endfor %}[bot{{ mood }}]";

/** A random model with exits at layers 1 and 2 that often agree with it. It writes mostly ASCII, and lasts for the file. */
export async function testModel({ chat = true, ...sizes } = {}) {
  const ascii = new Set(idsOf(Array.from({ length: 95 }, (_, at) => String.fromCharCode(32 + at)).join("")));
  const edit = (name, values) => {
    if (/\.(output|down)\.weight/.test(name)) values.set(values.map((value) => value / 25));
    if (/^(exits\.\d\.)?norm\./.test(name)) values.fill(2.5);
    if (name === "output.weight") values.set(values.map((value, at) => (ascii.has(Math.floor(at / 24)) ? value : 0)));
  };
  const layout = {
    layers: [1, 2],
    head: "norm",
    tied: true,
    norm: true,
    calibration: { threshold: 0.4, disagreement: 0.05 },
  };
  const folder = await byteModel(
    { layers: 3, tiedEmbeddings: false, ...sizes },
    edit,
    layout,
    mkdtempSync(join(tmpdir(), "offramp-serve-")),
  );
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, "tokenizer_config.json");
  if (chat) writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), chat_template: TEMPLATE }));
  return folder;
}

export function clientsOf(url, apiKey = undefined) {
  const send = (method, path, body, { headers = {}, ...init } = {}) =>
    fetch(url + path, {
      method,
      headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
      ...init,
    });
  const metric = async (name) => {
    const lines = (await (await send("GET", "/metrics")).text()).split("\n");
    const values = lines
      .filter((line) => line.startsWith(`offramp_${name}`))
      .map((line) => Number(line.split(" ").at(-1)));
    return values.reduce((sum, value) => sum + value, 0);
  };
  return {
    url,
    send,
    metric,
    until: (name, value) => expect.poll(() => metric(name), { interval: 10, timeout: 20_000 }).toBe(value),
    openai: new OpenAI({ baseURL: `${url}/v1`, apiKey: apiKey ?? "none", maxRetries: 0 }),
    /** A connection that has sent this, and reads nothing until told to. */
    async raw(text) {
      const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
      await once(socket, "connect");
      socket.pause().write(text);
      return socket;
    },
  };
}

/** A real server on a free port of this machine, with a model or a list of them. The caller closes it. */
export async function serve(model, settings = {}) {
  const logs = [];
  const entryOf = ({ name, ...entry }) => ({ modelName: name, ...entry });
  const listed = Array.isArray(model)
    ? { models: model.map((one) => (typeof one === "string" ? one : entryOf(one))) }
    : { model, modelName: "tiny/model" };
  const parsed = serveSettingsSchema.parse({ ...listed, port: 0, threads: 1, ...settings });
  const server = await startServer(parsed, (level, message, fields) => logs.push({ level, message, ...fields }));
  await server.ready;
  return { ...server, ...clientsOf(server.url, settings.apiKey), logs, service: server.site.models.all[0] };
}

export const rawPost = (body, host = "localhost") =>
  `POST /v1/completions HTTP/1.1\r\nHost: ${host}\r\nContent-Type: application/json\r\nContent-Length: ${JSON.stringify(body).length}\r\n\r\n${JSON.stringify(body)}`;

export async function collect(stream) {
  const events = [];
  for await (const event of await stream) events.push(event);
  return events;
}
