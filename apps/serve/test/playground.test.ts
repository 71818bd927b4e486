import { afterAll, expect, test } from "vitest";
import { openChromium } from "../../../packages/trainer/test/chromium.js";
import { serve, testModel } from "./harness.js";

const server = await serve(await testModel(), { apiKey: "open-sesame" });
afterAll(() => server.close());

/** A page that has been given the key, by keyboard. `strays` are its errors and its requests to anywhere else. */
async function openPlayground(skip, options = {}) {
  const page = await (await openChromium(skip)).newPage(options);
  const strays = [];
  page.on("pageerror", (error) => strays.push(error.message));
  page.on("dialog", (dialog) => strays.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(server.url) || strays.push(request.url()));
  await page.goto(server.url);
  await page.getByLabel("API key").waitFor();
  for (const key of ["wrong", "open-sesame"]) {
    await page.keyboard.type(key);
    await page.keyboard.press("Enter");
    await (key === "wrong" ? page.getByText("That key is wrong.") : page.getByLabel("Your message")).waitFor();
  }
  const finished = () => page.locator("#send:enabled").waitFor();
  return { page, strays, finished };
}

test("it chats, completes and compares, by keyboard too", async ({ skip }) => {
  const { page, strays, finished } = await openPlayground(skip);
  const replies = () => page.locator(".pair .text").allTextContents();
  await page.getByLabel("Seed").fill("1");
  await page.getByLabel("Most tokens").fill("40");
  const [messages, sampling] = [[], { seed: 1, temperature: 0.7, max_tokens: 40 }];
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
  expect(detail).toMatch(/; confidence [\d.]+%$/);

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
  expect(strays).toEqual([]);
});

test("HTML stays text, errors keep the user's words, and it fits a dark phone", async ({ skip }) => {
  const { page, strays, finished } = await openPlayground(skip, {
    viewport: { width: 340, height: 700 },
    colorScheme: "dark",
  });
  const html = `<img src=x onerror=alert(1)><script>alert(2)</script></p><b>${"wide".repeat(30)}`;
  const send = async (text) => {
    await page.getByLabel("Your message").fill(text);
    await page.getByRole("button", { name: "Generate" }).click();
    await finished();
  };
  await send("a".repeat(400));
  expect(await page.getByRole("alert").textContent()).toMatch(/reads at most 300/);
  expect(await page.getByLabel("Your message").inputValue()).toHaveLength(400);

  // No random model writes this, so the reply is a real one with its tokens replaced.
  await page.route("**/v1/chat/completions", async (route) => {
    const response = await route.fetch();
    const body = (await response.text()).replace(
      /"tokens":\[\{"text":"(\\.|[^"])*"/g,
      `"tokens":[{"text":${JSON.stringify(html)}`,
    );
    await route.fulfill({ response, body });
  });
  await page.getByLabel("Most tokens").fill("2");
  await send(html);
  await page.locator(".token").first().focus();
  expect(await page.locator(".text").allTextContents()).toEqual([html, html + html]);
  expect(await page.locator("main img, main script, main b").count()).toBe(0);
  expect(
    await page.evaluate(() => [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]),
  ).toEqual([340, "rgb(20, 23, 28)"]);
  expect(strays).toEqual([]);
});
