import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { openChromium } from "../../trainer/test/chromium.js";
import { countAxis, valueAxis } from "../src/page/axis.js";
import { formatDuration, formatNumber } from "../src/page/format.js";
import { writeReport } from "../src/page/report.js";
import { Series } from "../src/page/series.js";
import { runFolderWith, toLines, trainRecord, validationRecord } from "./metrics-samples.js";

const HOSTILE = `</title></pre><script>document.title = "ran"</script><img src="x"> & 'é'`;
const summary = { name: "demo", status: "finished", totalSteps: 600, facts: { Device: "CPU" }, config: { seed: 7 } };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const textOf = (page) => page.replace(/<style>.*<\/style>/s, "").replace(/(<[^>]*>|\s)+/g, " ");

async function reportOf(records, changes = {}) {
  const folder = runFolderWith(records && toLines(records));
  const path = await writeReport(folder, { ...summary, ...changes });
  expect(path).toBe(join(folder, "report.html"));
  return { path, page: readFileSync(path, "utf8") };
}

/** A run with 30 exits that take turns, and users' text in every place that shows some. */
function crowdedReport() {
  const steps = upTo(500).map((step) => {
    const layers = upTo(30).filter((layer) => layer % 2 === step % 2);
    const exitLoss = Object.fromEntries(layers.map((layer) => [layer, 12 - layer / 4 - step / 500]));
    return trainRecord(step, { exitLoss, parameterNorms: { [HOSTILE]: { weight: step, gradient: 1 / step } } });
  });
  const texts = { name: HOSTILE, facts: { [HOSTILE]: "long".repeat(50) }, config: { note: HOSTILE } };
  return reportOf([...steps, validationRecord(500, upTo(31))], texts);
}

describe("the page", () => {
  test("gives the run's figures", async () => {
    const parameterNorms = { embedding: { weight: 12.5, gradient: 0.002 } };
    const lastStep = trainRecord(2, { loss: 3.25, peakMemoryBytes: 1, parameterNorms });
    const { page } = await reportOf([trainRecord(1), validationRecord(1, [3, 6]), lastStep, validationRecord(2)]);
    for (const expected of [
      "demo finished Steps 2 of 600 Training loss 3.250 last step Validation loss 3.000 step 2",
      "Tokens 4.1K trained on Speed 1,024 tokens/s Time 4.00 s",
      "Agreement Layer 2 4.000 40.00 2.000 33.3% Full model layer 6 3.000 30.00 1.500 100.0%",
      "Backward 2.00 s 1.00 s 50.0% Optimizer 500 ms 250 ms 12.5% Other 250 ms 125 ms 6.3% Peak memory 256 MiB",
      "Device CPU",
      "embedding 12.50 2.00e-3",
      "&#34;seed&#34;: 7",
    ]) {
      expect(textOf(page)).toContain(expected);
    }
    const plots = [...page.matchAll(/aria-label="([^"]*) by step"/g)].map((match) => match[1]);
    expect(plots).toEqual(["Training loss", "Validation loss", "Learning rate", "Gradient norm", "Speed"]);
  });

  test("tells a GPU's wait and memory from the host's", async () => {
    const { page } = await reportOf([trainRecord(1, { device: { waitSeconds: 0.125, peakMemoryBytes: 2 ** 29 } })]);
    expect(textOf(page)).toContain("GPU 125 ms 125 ms 6.3% Peak memory 256 MiB on the host, and 512 MiB on the GPU");
  });

  const diverged = { loss: Number.NaN, gradNorm: Number.POSITIVE_INFINITY, exitLoss: { 2: Number.NaN } };
  const zeros = { loss: 0, gradNorm: 0, lr: 0, seconds: 0, time: { data: 0, forward: 0, backward: 0, optimizer: 0 } };
  test.each([
    ["no metrics file", undefined, "No training step"],
    ["only a first validation", [validationRecord(0)], "Validation at step 0"],
    ["one step", [trainRecord(1)], 'class="dots" d="M1000,'],
    ["no exits", [trainRecord(1, { exitLoss: {} }), validationRecord(1, [6])], "Full model"],
    ["only zeros", [trainRecord(1, zeros), trainRecord(2, zeros)], "Learning rate by step"],
    ["nothing finite", [trainRecord(1, diverged)], "not finite in 1 step,"],
    ["a gap", upTo(5).map((step) => trainRecord(step, step === 3 ? diverged : {})), "M200,500 400,500M800,500 "],
    ["an explosion", [trainRecord(1), trainRecord(2, { loss: 1e30 })], "log scale"],
  ])("is sound with %s", async (_, records, expected) => {
    const { page } = await reportOf(records, { status: "failed", facts: {}, config: undefined });
    expect(page).toContain(expected);
    expect(page).not.toMatch(/NaN|Infinity|undefined|null|\[object/);
  });

  test("stays small for a long run, and still shows a spike of one step", async () => {
    const { page } = await reportOf(upTo(10_000).map((step) => trainRecord(step, step === 4321 ? { loss: 80 } : {})));
    expect(page.length).toBeLessThan(100_000);
    expect(textOf(page)).toContain("Training loss nats per token · means of 32 values 0 20 40 60 80 0 2k 4k 6k 8k 10k");
  });

  test("keeps users' text as text, and refers to nothing outside", async () => {
    const { page } = await crowdedReport();
    expect(page).not.toMatch(/<script|<img|<link|url\(|@import|https?:/);
  });
});

test("a series keeps its size bounded, its order and its extremes", () => {
  const anyValues = fc.array(fc.oneof(fc.integer(), fc.constant(Number.NaN)), { maxLength: 200, size: "max" });
  const check = (values) => {
    const series = new Series(8);
    for (const [index, value] of values.entries()) series.add(index, value);
    const width = series.samplesPerPoint;
    expect(series.points()).toHaveLength(Math.ceil(values.length / width));
    expect(series.points().length).toBeLessThanOrEqual(8);
    for (const [index, { x, ...point }] of series.points().entries()) {
      const samples = values.slice(index * width, (index + 1) * width);
      const finite = samples.some(Number.isFinite) ? samples.filter(Number.isFinite) : samples;
      const y = finite.reduce((a, b) => a + b) / finite.length;
      expect(x).toBe(index * width + (samples.length - 1) / 2);
      expect(point).toEqual({ y, low: Math.min(...finite), high: Math.max(...finite) });
    }
  };
  fc.assert(fc.property(anyValues, check), { seed: 1 });
});

describe("axes", () => {
  test.each([
    [countAxis(1), "0 1"],
    [countAxis(600), "0 200 400 600"],
    [countAxis(1_000_000), "0 0.2M 0.4M 0.6M 0.8M 1M"],
    [valueAxis(3.4, 8.3), "3 4 5 6 7 8 9"],
    [valueAxis(0, 3e-4), "0 5e-5 1e-4 1.5e-4 2e-4 2.5e-4 3e-4"],
    [valueAxis(0.4, 40), "0.3 1 3 10 30 100"],
  ])("have round ticks (%#)", (axis, labels) => {
    expect(axis.ticks.map(({ label }) => label).join(" ")).toBe(labels);
  });

  test("cover any range with a few distinct, short labels", () => {
    const anyValue = fc.float({ noNaN: true, noDefaultInfinity: true });
    const nearby = fc.tuple(anyValue, fc.nat(1000)).map(([value, change]) => [value, value * (1 + change / 1e4)]);
    const check = (ends) => {
      const axis = valueAxis(Math.min(...ends), Math.max(...ends));
      for (const end of ends) expect(Math.abs(axis.place(end) - 0.5)).toBeLessThan(0.500001);
      const labels = axis.ticks.map(({ label }) => label);
      expect(new Set(labels).size).toBe(labels.length);
      expect(labels.length >= 3 && labels.length <= 10 && labels.every((label) => label.length <= 11)).toBe(true);
    };
    fc.assert(fc.property(fc.oneof(fc.tuple(anyValue, anyValue), nearby), check), { seed: 1, numRuns: 1000 });
  });
});

test("rounding carries into the next unit", () => {
  expect([0.9999, 59.99, 3599.9, 7199].map(formatDuration)).toEqual(["1.00 s", "1 min 0 s", "1 h 0 min", "2 h 0 min"]);
  expect([999.99, 1e21, Number.NaN].map(formatNumber)).toEqual(["1,000", "1.00e21", "–"]);
});

test("in Chromium, the page fits a phone and a desktop, follows the theme and runs nothing", async ({ skip }) => {
  const browser = await openChromium(skip);
  const page = await browser.newPage();
  const activity = [];
  page.on("request", (request) => activity.push(request.url()));
  page.on("console", (message) => activity.push(message.text()));
  const url = pathToFileURL((await crowdedReport()).path).href;
  await page.goto(url);
  await page.locator("summary").click();

  expect(activity).toEqual([url]);
  expect(await page.title()).toContain(HOSTILE);
  for (const selector of ["h1", ".facts dt", "code"]) expect(await page.textContent(selector)).toBe(HOSTILE);
  expect(JSON.parse(await page.textContent("pre"))).toEqual({ note: HOSTILE });

  const backgrounds = new Set();
  for (const [width, colorScheme] of Object.entries({ 360: "dark", 1280: "light" })) {
    await page.setViewportSize({ width: Number(width), height: 800 });
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(Number(width));
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  expect(backgrounds.size).toBe(2);

  const chart = page.locator(".chart").first();
  const styleOfLines = (property) =>
    chart.locator("g").evaluateAll((lines, name) => lines.map((line) => getComputedStyle(line)[name]), property);
  expect(new Set(await styleOfLines("stroke")).size).toBe(31);
  await chart.getByText("Layer 17").hover();
  expect(await styleOfLines("opacity")).toEqual(upTo(31).map((layer) => (layer === 17 ? "1" : "0.12")));
});
