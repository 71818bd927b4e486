import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ALL_CASES } from "../../../packages/base/test/all-cases.js";
import { launchChromium } from "../../../packages/trainer/test/chromium.js";
import { serve, testModel } from "./harness.js";
import { openRelay } from "./relay.js";

const LAPTOP = { viewport: { width: 1280, height: 640 } };
const PHONE = { viewport: { width: 340, height: 640 } };

const otherModel = await testModel({ maxPositions: 40 });
const defaultsPath = join(otherModel, "generation_config.json");
const defaults = { ...JSON.parse(readFileSync(defaultsPath, "utf8")), do_sample: true, temperature: 0.35, top_k: 20 };
writeFileSync(defaultsPath, JSON.stringify(defaults));
const model = await testModel();
const [server, other] = await Promise.all([
  serve(model, { apiKey: "open-sesame" }),
  serve(
    [
      { model: otherModel, name: "other/model" },
      { model, name: "<b>second" },
    ],
    { apiKey: "new-key" },
  ),
]);
const shared = { browser: undefined, page: undefined };
afterAll(() => Promise.all([server.close(), other.close(), shared.browser?.close()]));

/** A page that has been given the key, by keyboard. It must make no errors, and no requests to anywhere else. */
async function openPlayground(skip, { viewport, colorScheme = "light" } = LAPTOP) {
  shared.browser ??= await launchChromium(skip);
  // A new tab costs more than most of these tests do.
  shared.page ??= await shared.browser.newPage();
  const [{ page }, relay, strays] = [shared, await openRelay(server), []];
  await Promise.all([page.setViewportSize(viewport), page.emulateMedia({ colorScheme })]);
  const listeners = Object.entries({
    pageerror: (error) => strays.push(error.message),
    dialog: (dialog) => strays.push(dialog.message()),
    request: (request) => request.url().startsWith(relay.url) || strays.push(request.url()),
  });
  for (const [event, listener] of listeners) page.on(event, listener);
  onTestFinished(async () => {
    // The page saves as it is left, and a later relay may get the same port.
    await page.evaluate(() => {
      sessionStorage.clear();
      Storage.prototype.setItem = () => {};
    });
    await page.goto("about:blank");
    for (const [event, listener] of listeners) page.off(event, listener);
    expect(strays).toEqual([]);
  });
  const box = page.locator("#prompt");
  const unlock = async (key = "open-sesame") => {
    await page.getByLabel("API key").waitFor();
    await page.keyboard.insertText(key);
    await page.keyboard.press("Enter");
    await (key === "wrong" ? page.getByText("That key is wrong.") : page.locator("#prompt:focus")).waitFor();
  };
  const press = (name) => page.getByRole("button", { name }).click();
  const finished = () => page.locator("#send:enabled").waitFor();
  const start = async (text, button = "Generate") => {
    await box.fill(text);
    await press(button);
  };
  await page.goto(relay.url);
  await unlock();
  await page.getByLabel("Seed").fill("1");
  await page.getByLabel("Most tokens").fill("12");
  return {
    ...{ page, relay, box, unlock, press, finished, start },
    send: (text, button) => start(text, button).then(finished),
    texts: () => page.locator(".text").allTextContents(),
    problem: () => page.getByRole("alert").textContent(),
    /** Waits until the newest reply that has begun has so many tokens. */
    written: (count) => page.locator("[aria-busy=true] .speed", { hasText: new RegExp(`^${count} tokens`) }).waitFor(),
  };
}

/** Whether its middle is in the window, with nothing over it. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

test("it chats, completes and compares, by keyboard too", async ({ skip }) => {
  const { page, finished } = await openPlayground(skip);
  const replies = () => page.locator(".pair .text").allTextContents();
  await page.getByLabel("Most tokens").fill("40");
  const [messages, sampling] = [[], { seed: 1, max_tokens: 40 }];
  await page.getByLabel("Your message").focus();
  for (const content of ["Hi", "More"]) {
    await page.keyboard.type(content);
    await page.keyboard.press("Control+Enter");
    await finished();
    messages.push({ role: "user", content });
    messages.push((await server.openai.chat.completions.create({ messages, ...sampling })).choices[0].message);
  }
  expect(await replies()).toEqual([messages[1].content, messages[3].content]);
  expect(await page.locator(".speed").last().textContent()).toMatch(/^40 tokens, \d+ tokens\/s/);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("ArrowRight");
  const detail = await page.locator("#detail").textContent();
  expect(detail).toMatch(`${JSON.stringify(messages[3].content[1])}: `);
  expect(detail).toMatch(/; probability [\d.]+%$/);

  await page.getByLabel("Completion").check();
  await page.getByLabel("Text to continue").fill("Once");
  const compare = async () => {
    await page.getByRole("button", { name: "Compare with full" }).click();
    await finished();
    return [await page.locator(".verdict").textContent(), await page.locator(".token.differs").count()];
  };
  expect(await compare()).toEqual([expect.stringMatching(/^The same text, at [\d.]+ times/), 0]);

  await page.getByLabel("Early exit").check();
  await page.getByLabel("Threshold").fill("0.05");
  const [verdict, marked] = await compare();
  const texts = [];
  for (const exit of [{ mode: "full" }, { threshold: 0.05 }])
    texts.push((await server.openai.completions.create({ prompt: "Once", exit, ...sampling })).choices[0].text);
  expect(await replies()).toEqual(texts.map((text) => `Once${text}`));
  const first = [...texts[0]].findIndex((character, at) => character !== texts[1][at]);
  expect([verdict, marked]).toEqual([
    expect.stringMatching(`^They differ from token ${first + 1} on`),
    2 * (40 - first),
  ]);
  const colourOf = (locator) => locator.first().evaluate((span) => getComputedStyle(span).backgroundColor);
  const [one, two] = [1, 2].map((layer) => page.locator("#sources").getByText(`left at layer ${layer}`));
  await page.locator(".token.early").first().hover();
  expect(await page.locator("#detail").textContent()).toMatch("left at layer 1, unchecked");
  expect(await colourOf(page.locator(".token.early"))).toBe(await colourOf(one));
  expect(await colourOf(one)).not.toBe(await colourOf(two));
});

test("HTML stays text, errors keep the user's words, and it fits a dark phone", async ({ skip }) => {
  const { page, relay, send } = await openPlayground(skip, { ...PHONE, colorScheme: "dark" });
  const html = `<img src=x onerror=alert(1)><script>alert(2)</script></p><b>${"wide".repeat(30)}`;
  await send("a".repeat(400));
  expect(await page.getByRole("alert").textContent()).toMatch(/The message is too long: the model reads at most 300/);
  expect(await page.getByLabel("Your message").inputValue()).toHaveLength(400);

  relay.script({ texts: [html] });
  await page.getByLabel("Most tokens").fill("2");
  await send(html);
  await page.locator(".token").first().focus();
  expect(await page.locator(".text").allTextContents()).toEqual([html, html + html]);
  expect(await page.locator("main img, main script, main b").count()).toBe(0);
  expect(
    await page.evaluate(() => [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]),
  ).toEqual([340, "rgb(20, 23, 28)"]);
});

// The phone leaves the least room to keep things in view.
describe.each([["phone", PHONE], ...(ALL_CASES ? [["laptop", LAPTOP]] : [])])("on a %s", (_, options) => {
  const lines = { texts: ["A line\n", "of", " text"] };

  test("a long reply and Stop stay in view, unless the reader scrolls up", async ({ skip }) => {
    const { page, relay, send, start, written, finished } = await openPlayground(skip, options);
    const [newest, stop] = [page.locator(".token").last(), page.locator("#stop")];
    const scrolled = () => page.evaluate(() => scrollY);
    for (const text of ["One", "Two"]) await send(text);
    await page.getByLabel("Most tokens").fill("200");
    // A reply shows its speed only once it has taken some time. Here that is after the reader has scrolled.
    const setClock = (ms) => page.evaluate((now) => void Object.assign(performance, { now: () => now }), ms);
    await setClock(0);
    const reply = relay.script({ ...lines, until: 60 });
    await start("Three");
    await written(60);
    expect([await isInView(newest), await isInView(stop)]).toEqual([true, true]);

    await page.evaluate(() => scrollBy(0, -40));
    const top = await scrolled();
    await setClock(110);
    reply.release(120);
    await written(120);
    await page.keyboard.type("ahead");
    expect([await scrolled(), await isInView(newest), await isInView(stop)]).toEqual([top, false, true]);

    await newest.evaluate((token) => token.scrollIntoView({ block: "center" }));
    reply.release();
    await finished();
    expect(await isInView(newest)).toBe(true);
  });

  test("the view follows each reply of a comparison, and a stop in the second keeps the first", async ({ skip }) => {
    const { page, relay, send, start, written, press, finished, texts } = await openPlayground(skip, options);
    await page.getByLabel("Most tokens").fill("90");
    relay.script(lines);
    relay.script({ until: 5 });
    await start("One", "Compare with full");
    await written(5);
    expect(await isInView(page.locator(".token").last())).toBe(true);
    await press("Stop");
    await finished();
    expect(await isInView(page.getByText("The chat goes on from the reply of full."))).toBe(true);
    const [, whole] = await texts();
    await send("Two");
    expect(relay.bodies.at(-1).messages.map(({ content }) => content)).toEqual(["One", whole, "Two"]);
    expect(whole).toBe("A line\nof text".repeat(30));
  });

  test("a server that dies in the third reply is named beside it, with what to do", async ({ skip }) => {
    const { page, relay, send, start, written, press, finished, problem, texts } = await openPlayground(skip, options);
    await page.getByLabel("Most tokens").fill("40");
    for (const text of ["One", "Two"]) await send(text);
    relay.script({ ...lines, until: 30 });
    await start("Three");
    await written(30);
    relay.leadTo(undefined);
    await finished();
    expect(await problem()).toMatch(/connection to the server was lost.*Check that it is running/);
    expect(await page.locator(".speed").last().textContent()).toMatch(/cut off$/);
    for (const part of [page.getByRole("alert"), page.locator(".token").last()])
      expect(await isInView(part)).toBe(true);

    const before = await texts();
    await press("Try again");
    await finished();
    expect([await texts(), await problem()]).toEqual([before, expect.stringMatching(/^The server cannot be reached/)]);
    relay.leadTo(server);
    await press("Try again");
    await finished();
    expect([(await texts()).length, await problem(), await page.locator("#status").textContent()]).toEqual([6, "", ""]);
    expect(relay.bodies.at(-1)).toEqual(relay.bodies.at(-2));
  });
});

test("a message that fails or is stopped is kept, and so is what was typed ahead", async ({ skip }) => {
  const { page, relay, box, start, press, finished, texts } = await openPlayground(skip);
  for (const [text, end] of [
    ["Stopped", () => press("Stop")],
    ["Failed", () => relay.leadTo(server)],
  ]) {
    const reply = relay.script({ until: 0 });
    await start(text);
    await reply.held;
    await box.fill("Ahead");
    await end();
    await finished();
    expect([(await texts()).at(-1), await box.inputValue()]).toEqual([text, "Ahead"]);
  }
  expect(await page.getByText("Not answered").count()).toBe(2);
  await press("Try again");
  await finished();
  expect(relay.bodies.at(-1).messages).toEqual([{ role: "user", content: "Failed" }]);
  expect([(await texts()).slice(0, -1), await box.inputValue()]).toEqual([["Stopped", "Failed"], "Ahead"]);
});

test("a chat outlasts a change of task and a reload, and the key does not", async ({ skip }) => {
  const { page, relay, box, send, start, written, finished, unlock, texts, problem } = await openPlayground(skip);
  const reply = relay.script({ until: 5 });
  await start("One");
  await written(5);
  await box.fill("A draft");
  await page.getByLabel("Completion").check();
  reply.release();
  await finished();
  expect([await texts(), await box.inputValue()]).toEqual([[], ""]);
  await send("Once");
  await page.getByLabel("Chat").check();
  expect([(await texts()).map(({ length }) => length), await box.inputValue()]).toEqual([[3, 12], "A draft"]);

  await page.getByLabel("Early exit").check();
  relay.script({ until: 5 });
  await start("Two");
  await written(5);
  await box.fill("Three");
  const [chat, tokens] = [
    await texts(),
    await page.locator(".token").evaluateAll((all) => all.map((one) => one.outerHTML)),
  ];
  await page.reload();
  await unlock("wrong");
  await page.reload();
  await unlock();
  expect([await texts(), await box.inputValue(), await problem()]).toEqual([chat, "Three", ""]);
  expect(await page.locator(".token").evaluateAll((all) => all.map((one) => one.outerHTML))).toEqual(tokens);
  await page.keyboard.press("Control+Enter");
  await finished();
  expect(relay.bodies.at(-1)).toMatchObject({ max_tokens: 12, exit: { mode: "early-exit" } });
  expect(relay.bodies.at(-1).messages.map(({ content }) => content)).toEqual([...chat, "Three"]);
  const stored = await page.evaluate(() => JSON.stringify([sessionStorage, localStorage.length, document.cookie]));
  expect(stored).toMatch(/Three.*,0,""\]$/);
  expect(stored).not.toContain("open-sesame");
});

test("a server that comes back with another key and model gets the form, the name and the defaults", async ({
  skip,
}) => {
  const { page, relay, box, send, press, finished, unlock, texts } = await openPlayground(skip);
  await page.getByLabel("Most tokens").fill("2");
  await send("One");
  relay.leadTo(other);
  await send("Two");
  expect([await box.inputValue(), await isInView(page.getByText("The key has changed."))]).toEqual(["Two", true]);
  await unlock("new-key");
  expect(await page.getByLabel("Model", { exact: true }).inputValue()).toBe("other/model");
  expect(await page.locator("#sampling-note").textContent()).toBe("With the model's own top_k 20.");
  await press("Generate");
  await finished();
  expect([(await texts()).length, relay.bodies.at(-1).temperature]).toEqual([4, 0.35]);
  expect(await page.locator(".note").textContent()).toMatch("The model is now other/model");

  await page.getByLabel("Model", { exact: true }).selectOption("<b>second");
  await page.reload();
  await unlock("new-key");
  await send("Three");
  expect(relay.bodies.at(-1)).toMatchObject({ model: "<b>second", temperature: 1 });
  expect(await page.locator(".note").last().textContent()).toMatch("The model is now <b>second");

  relay.leadTo(server);
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await unlock();
  await page.locator("#model", { hasText: "tiny/model" }).waitFor();
});

test("with an embedder alone, it says how to call that", async ({ skip }) => {
  const { page, relay, box } = await openPlayground(skip);
  relay.list(() => [{ id: "mini", kind: "embedder" }]);
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await page.getByText('POST /v1/embeddings {"model":"mini"').waitFor();
  expect([await box.isVisible(), await page.locator("#status").textContent()]).toEqual([false, ""]);
});

test("thinking is shown apart, after a reload too, and is not sent back as the answer", async ({ skip }) => {
  const { page, relay, send, unlock, texts } = await openPlayground(skip);
  await page.getByLabel("Most tokens").fill("4");
  relay.script({ texts: ["Let me", " see.", "It is", " so."], thinks: 2 });
  await send("Hi");
  expect(await texts()).toEqual(["Hi", "Let me see.", "It is so."]);
  await page.reload();
  await unlock();
  expect(await page.locator(".thinking .text").allTextContents()).toEqual(["Let me see."]);
  await send("More");
  expect(relay.bodies.at(-1).messages[1]).toEqual({ role: "assistant", content: "It is so." });
});

test("a chat that fills the context says that it is full", async ({ skip }) => {
  const { page, box, send, press, problem } = await openPlayground(skip);
  await page.getByLabel("Most tokens").fill("100");
  await send("a".repeat(250));
  expect(await page.locator(".speed").textContent()).toMatch(/^40 tokens.*reached the end of the context$/);
  expect(await problem()).toMatch(/^The chat is full.*Clear/);
  await send("More");
  expect([await problem(), await box.inputValue()]).toEqual([expect.stringMatching(/^The chat is full/), "More"]);
  await press("Clear");
  await send("More");
  expect([await problem(), await page.locator(".speed").textContent()]).toEqual([
    "",
    expect.stringMatching(/^100 tokens.*reached the limit$/),
  ]);
});

test("an early token shows the confidence that the threshold tested", async ({ skip }) => {
  const { page, send } = await openPlayground(skip);
  await page.getByLabel("Early exit").check();
  await page.getByLabel("Threshold").fill("0.2");
  await page.getByLabel("Most tokens").fill("40");
  await send("Hi");
  const figures = (await page.locator(".token.early").evaluateAll((all) => all.map(({ title }) => title))).map(
    (title) => /confidence (.*)%, for a threshold of 20\.0%; probability (.*)%$/.exec(title).slice(1).map(Number),
  );
  expect(figures.filter(([confidence, probability]) => confidence < Math.max(20, probability))).toEqual([]);
  expect(figures.some(([, probability]) => probability < 20)).toBe(true);
});

test("Clear while waiting leaves nothing", async ({ skip }) => {
  const { relay, box, start, send, press, finished, texts, problem } = await openPlayground(skip);
  const reply = relay.script({ until: 0 });
  await start("Old");
  await reply.held;
  await press("Clear");
  await finished();
  expect([await texts(), await box.inputValue(), await problem()]).toEqual([[], "", ""]);
  await send("New");
  expect(relay.bodies.at(-1).messages).toEqual([{ role: "user", content: "New" }]);
});

test("a line break can be seen and pointed at, and Arabic runs from the right", async ({ skip }) => {
  const { page, relay, box, send, texts } = await openPlayground(skip);
  const written = ["مرحبا", " بك", "!", "\n", "\n", "Hello", "\u200b"];
  await page.getByLabel("Most tokens").fill(`${written.length}`);
  relay.script({ texts: written });
  await send("كيف حالك؟");
  expect(await texts()).toEqual(["كيف حالك؟", written.join("")]);
  const boxes = await page.locator(".token").evaluateAll((all) => all.map((one) => one.getClientRects()[0].toJSON()));
  expect(boxes.filter(({ width }) => width < 3)).toEqual([]);
  expect(boxes.map(({ x }) => x).slice(0, 3)).toEqual([0, 1, 2].map((at) => boxes[at].x).sort((a, b) => b - a));
  expect(boxes[0].x - boxes[5].x).toBeGreaterThan(400);
  await page.locator(".token").nth(4).hover();
  expect(await page.locator("#detail").textContent()).toMatch(/^"\\n": /);
  await page.locator(".token").first().focus();
  await page.keyboard.press("ArrowLeft");
  expect(await page.locator(":focus").textContent()).toBe(written[1]);
  await box.fill("شكرا");
  for (const part of [box, page.locator(".user .text")])
    expect(await part.evaluate((element) => getComputedStyle(element).direction)).toBe("rtl");
});
