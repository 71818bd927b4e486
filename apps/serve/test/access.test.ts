import { once } from "node:events";
import { afterAll, expect, test } from "vitest";
import { Access } from "../src/access.js";
import { ROUTES } from "../src/routes/index.js";
import { serveSettingsSchema } from "../src/settings.js";
import { clientsOf, serve, testModel } from "./harness.js";

const apiKey = "open-sesame";
const server = await serve(await testModel({ chat: false }), { apiKey, allowedHosts: ["Proxy.example,other.example"] });
afterAll(() => server.close());

test("the key guards every route but /health and the playground's files", async () => {
  const routes = [...ROUTES, { method: "GET", url: "/nothing" }, { method: "GET", url: "/playground/../metrics" }];
  for (const key of [undefined, "open-sesamf", `${apiKey}e`]) {
    const open = [];
    for (const { method, url } of routes) {
      const { status } = await clientsOf(server.url, key).send(method, url, method === "GET" ? undefined : {});
      if (status !== 401) open.push(url);
    }
    expect(open.filter((url) => !/^\/playground\/[\w-]+\.(js|css)$/.test(url))).toEqual(["/health", "/"]);
  }
  await expect(clientsOf(server.url, "wrong").openai.models.list()).rejects.toMatchObject({ code: "invalid_api_key" });
  expect((await server.openai.models.list()).data).toMatchObject([{ chat: false }]);
});

test.each([
  ["localhost:1", 200],
  ["[::1]", 200],
  ["proxy.example:443", 200],
  ["other.example", 200],
  ["rebound.example", 403],
  ["localhost.rebound.example", 403],
  ["127.0.0.1.rebound.example", 403],
  ["192.0.2.1", 403],
])("the Host %s gets a %i", async (host, status) => {
  const socket = await server.raw(`GET /health HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
  expect(String(await once(socket.resume(), "data"))).toMatch(`HTTP/1.1 ${status}`);
  socket.destroy();
});

test("no reply lets another origin in", async () => {
  const headers = { origin: "https://site.example", "access-control-request-method": "POST" };
  for (const method of ["OPTIONS", "GET"])
    expect([...(await server.send(method, "/v1/models", undefined, { headers })).headers.keys()].join()).not.toMatch(
      "access-control",
    );
});

test("another address needs a key or the explicit flag, and then answers to numbers", () => {
  const accessWith = (settings) => new Access(serveSettingsSchema.parse({ model: "m", ...settings }));
  for (const host of ["0.0.0.0", "::", "192.0.2.1", "box.example"])
    expect(() => accessWith({ host })).toThrow(/--allow-unauthenticated/);
  for (const host of ["localhost", "::1", "127.0.0.2"]) accessWith({ host }).checkKey(undefined);
  expect(() => accessWith({ apiKey: "" })).toThrow(/not empty/);
  for (const more of [{ apiKey }, { allowUnauthenticated: true }]) {
    const access = accessWith({ host: "0.0.0.0", ...more });
    access.checkHost("192.0.2.1:8000");
    expect(() => access.checkHost("rebound.example")).toThrow(/--allowed-hosts/);
  }
});

test("logs hold no prompt, reply or key", async () => {
  const [{ text }] = (await server.openai.completions.create({ prompt: "private", seed: 1 })).choices;
  await server.send("POST", "/v1/chat/completions?private", { messages: [{ role: "user", content: "private" }] });
  await server.send("POST", "/v1/completions", '{"private');
  await server.send("GET", `/private/${apiKey}`);
  await expect.poll(() => server.logs.slice(-4).map(({ status }) => status)).toEqual([200, 400, 400, 404]);
  for (const secret of ["private", apiKey, text]) expect(JSON.stringify(server.logs)).not.toContain(secret);
});
