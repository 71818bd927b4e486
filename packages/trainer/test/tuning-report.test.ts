import { pathToFileURL } from "node:url";
import { loadGenerator } from "@offramp/text-generation";
import { expect, test } from "vitest";
import { tinyModel } from "../../models/test/tiny-model.js";
import { tuneExits } from "../dist/index.js";
import { validationSchedule } from "../dist/tuning/schedule.js";
import { openChromium } from "./chromium.js";
import { smallRun } from "./small-run.js";

test("a new run validates ten times on part of its held-out text, and a stored one as it began", () => {
  const scheduleOf = (dataRules, heldOut, valEvery = undefined) =>
    validationSchedule({ training: { steps: 3000, seqLength: 256 }, logging: { valEvery } }, heldOut, { dataRules });
  expect([scheduleOf(2, 32), scheduleOf(2, 5), scheduleOf(2, 400, 7), scheduleOf(1, 32)]).toEqual([
    { every: 300, sequences: 8 },
    { every: 300, sequences: 5 },
    { every: 7, sequences: 100 },
    { every: 1500, sequences: 32 },
  ]);
});

test("in Chromium, a tuning report has a curve, says what each figure is of, and advises a mode", async ({ skip }) => {
  const page = await (await openChromium(skip)).newPage({ viewport: { width: 360, height: 700 } });
  const settings = { model: tinyModel("llama"), out: smallRun().out, threads: 1, valTokens: 48 };
  const training = { steps: 10, seqLength: 8, precision: "fp32" };
  const { report, assessment, validation } = await tuneExits(
    { ...settings, training, calibration: { measureSeconds: 0.01 } },
    { loadGenerator },
  );
  await page.goto(pathToFileURL(report).href);
  const card = async (title) =>
    (await page.locator(".card", { hasText: title }).last().innerText()).replace(/\s+/g, " ");
  const percent = ({ agreement }) => `${(100 * agreement).toFixed(1)}%`;

  for (const title of ["Validation loss", "Agreement in validation"]) {
    const line = page.getByRole("img", { name: `${title} by step` }).locator("g.line-0 .dots");
    expect((await line.getAttribute("d")).match(/M/g)).toHaveLength(10);
  }
  const [decoding, validating] = [await card("Agreement with the full model"), await card("Validation at step 10")];
  expect(decoding).toContain(`Drafter, layer 0 ${percent(assessment.heads[0])}`);
  expect(decoding).toContain(`${assessment.tokens} held-out tokens of replies, without their prompts, with the int8`);
  expect(validating).toMatch(new RegExp(`Drafter, layer 0 \\S+ \\S+ \\S+ ${percent(validation.exits[0])}`));
  expect(validating).toMatch(/On the validation text.*The agreement in decoding, above, is of another sample/);
  expect(await card("against the full model's probabilities")).toContain("Training loss");
  expect(await page.locator(".advice b").innerText()).toMatch(/^(Use --mode|Keep to the default mode)/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});
