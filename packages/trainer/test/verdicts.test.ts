import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { randomKey, randomNormal } from "@offramp/kernels";
import { readAssessment, writeReport } from "@offramp/report";
import { expect, test } from "vitest";
import { formatAssessment } from "../../../apps/terminal/src/assessment.js";
import { readJson, tinyModel } from "../../models/test/tiny-model.js";
import { tunedExits } from "../../models/test/tuned-exits.js";
import { assessExits } from "../dist/assessment/assess.js";
import { rangeOf, verdictOf } from "../dist/assessment/verdict.js";
import { scratchFolder } from "./small-run.js";

/** Less than a single reply takes, as a few seconds are on a busy machine. */
const NO_TIME = 1e-9;

/** `assess` times a stand-in for the generator, whose modes have the speed-ups that `speedUpOf` gives for a request. */
async function tunedRun() {
  const folder = scratchFolder();
  cpSync((await tunedExits(tinyModel("llama"))).folder, join(folder, "model"), { recursive: true });
  const heldOut = () => [{ tokens: Int32Array.from({ length: 16 }, (_, at) => at + 1), promptLength: 3 }];
  const assess = async (measureSeconds, speedUpOf) => {
    let requests = 0;
    const generate = async (_, request) => {
      const decodeSeconds = (request.maxTokens - 1) / 1000 / (request.mode === "full" ? 1 : speedUpOf(request));
      requests++;
      const tokens = Array(request.maxTokens).fill({ text: "a", exit: null });
      return { tokens, stats: { decodeSeconds, drafted: 0, accepted: 0 } };
    };
    const config = { threads: 1, calibration: { disagreement: 0.05, tokens: 100, measureSeconds } };
    const loadGenerator = async () => ({ device: "a stand-in", generate, dispose: async () => {} });
    const terminal = formatAssessment(await assessExits({ folder, step: 1, config, heldOut }, { loadGenerator }));
    const { speed } = readJson(folder, "assessment.json");
    const pays = speed.modes.filter(({ mode, isDefault }) => isDefault && mode !== "full").map((mode) => mode.pays);
    return { terminal, speed, pays, requests, report: await reportOf(folder, 1) };
  };
  return { assess };
}

async function reportOf(folder, totalSteps) {
  const path = await writeReport(folder, { name: "run", status: "finished", totalSteps, facts: {}, config: {} });
  return readFileSync(path, "utf8").replace(/<\/?(b|code)>/g, "");
}

test("too few tokens give no verdict anywhere, and running again gives one", async () => {
  const { assess } = await tunedRun();
  const hurried = await assess(NO_TIME, () => 0.5);
  expect([hurried.speed.tokens, hurried.pays]).toEqual([8, [null, null]]);
  for (const text of [hurried.terminal, hurried.report]) {
    expect(text).not.toMatch(/does not pay|Use --mode/);
    expect(text).toMatch(/Too little was timed to tell.*calibration\.measureSeconds/s);
    expect(text).toContain(" 8 tokens");
  }
  const calm = await assess(600, () => 0.5);
  expect(calm.pays).toEqual([false, false]);
  expect(calm.terminal).toContain("--mode speculative does not pay");
  expect(calm.terminal).toContain("of 14 held-out tokens differ");
  expect(calm.report).toContain("Use --mode full.");
});

test("uneven timings give no verdict, and only more time measures them again", async () => {
  const { assess } = await tunedRun();
  const uneven = ({ seed }) => (seed % 2 ? 0.5 : 2.2);
  expect((await assess(600, uneven)).pays).toEqual([null, null]);
  expect((await assess(600, uneven)).requests).toBe(0);
  expect((await assess(601, () => 1.4)).pays).toEqual([true, true]);
});

test.each([
  [1.4, 1.1, "Use --mode speculative. It gives the same text at 1.40× the speed of full. Expect 1.40× to"],
  [1.2, 1.5, "Use --mode speculative. It gives"],
  [1.0, 1.5, "Use --mode full. speculative does not pay"],
])("with speed-ups of %d and %d, the report says which mode to use", async (speculative, early, advice) => {
  const { report } = await (await tunedRun()).assess(600, ({ mode }) => (mode === "speculative" ? speculative : early));
  expect(report).toContain(advice);
  expect(report).not.toContain("--mode early-exit");
});

test("noise gives a wrong verdict one time in twenty at most, even at the boundary", () => {
  const shareOf = (verdict, truth, prompts) => {
    const trials = Array.from({ length: 2000 }, (_, trial) => {
      const logs = [...randomNormal(randomKey(trial, "timings"), 1, prompts, 0.3)];
      const overall = truth * Math.exp(logs.reduce((sum, log) => sum + log) / prompts);
      return verdictOf(
        overall,
        logs.map((log) => truth * Math.exp(log)),
      );
    });
    return trials.filter((one) => one === verdict).length / trials.length;
  };
  for (const prompts of [3, 5, 20]) {
    expect(shareOf(true, 1, prompts)).toBeCloseTo(0.05, 1.5);
    expect(shareOf(false, 1.05, prompts)).toBeCloseTo(0.05, 1.5);
  }
  expect(shareOf(true, 1.5, 20)).toBeGreaterThan(0.99);
});

test("a range holds the true speed-up nineteen times in twenty, and is shown", async () => {
  for (const prompts of [3, 12]) {
    const holds = Array.from({ length: 1000 }, (_, trial) => {
      const logs = [...randomNormal(randomKey(trial, "ranges"), 1, prompts, 0.3)];
      const [least, most] = rangeOf(Math.exp(logs.reduce((sum, log) => sum + log) / prompts), logs.map(Math.exp));
      return least < 1 && 1 < most;
    });
    expect(holds.filter(Boolean).length / holds.length).toBeCloseTo(0.95, 1.3);
  }
  const { speed, terminal, report } = await (await tunedRun()).assess(600, ({ seed }) => (seed % 2 ? 1.3 : 1.7));
  const [least, most] = speed.modes[1].range.map((end) => end.toFixed(2));
  expect(terminal).toContain(`${least}x to ${most}x`);
  expect(report).toContain(`Expect ${least}× to ${most}×`);
});

test("a stored verdict stands only if enough was timed", async () => {
  const folder = scratchFolder();
  const stored = readJson(import.meta.dirname, "fixtures/formats/v1/tuned/assessment.json");
  const paysWith = async (timed) => {
    const modes = stored.speed.modes.map((mode) => ({ ...mode, pays: false }));
    const json = JSON.stringify({ ...stored, speed: { ...stored.speed, ...timed, modes } });
    writeFileSync(join(folder, "assessment.json"), json);
    return [(await readAssessment(folder, 4)).speed.modes[1].pays, /does not pay/.test(await reportOf(folder, 4))];
  };
  expect(await paysWith({ prompts: 1, tokens: 8 })).toEqual([null, false]);
  expect(await paysWith({ prompts: 4, tokens: 384 })).toEqual([false, true]);
});
