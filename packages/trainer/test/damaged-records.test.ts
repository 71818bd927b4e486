import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readTimeline } from "@offramp/report";
import { expect, test } from "vitest";
import { runFolderWith } from "../../report/test/metrics-samples.js";
import { pretrain } from "../dist/index.js";
import { smallRun } from "./small-run.js";

test.each([
  ["", /JSON/],
  ['{"formatVersion": 1, "st', /JSON/],
  ["null", /expected object/],
  ['{"step": 1, "ranks": []}', /formatVersion/],
  ['{"formatVersion": 1, "step": 1, "ranks": [{}]}', /ranks\[0\]\.place/],
])("the timeline %j is named as damaged, with the cause", async (contents, cause) => {
  const [folder, notices] = [runFolderWith(), []];
  writeFileSync(join(folder, "timeline.json"), contents);
  expect(await readTimeline(folder, (notice) => notices.push(notice))).toBeUndefined();
  expect(notices).toEqual([expect.stringContaining(`${join(folder, "timeline.json")} is damaged`)]);
  expect(notices[0]).toMatch(cause);
});

test("a run says once what it finds damaged or lost, and so does its report", async () => {
  const settings = smallRun({ training: { steps: 4 }, calibration: { measureSeconds: 0, tokens: 32 } });
  const [metrics, timeline, assessment, report] = [
    ...["metrics.jsonl", "timeline.json", "assessment.json", "report.html"],
  ].map((name) => join(settings.out, name));
  const noticesOfRun = async () => {
    const notices = [];
    await pretrain(settings, { onNotice: (notice) => notices.push(notice) });
    return notices;
  };
  await pretrain(settings);
  expect([await noticesOfRun(), existsSync(timeline)]).toEqual([[], false]);
  expect(readFileSync(report, "utf8")).not.toContain('class="notice"');

  const lines = readFileSync(metrics, "utf8").trimEnd().split("\n");
  writeFileSync(metrics, `${[lines[0], lines[2], lines[3], lines[4].slice(0, 30)].join("\n")}\n`);
  writeFileSync(timeline, "<b>");
  writeFileSync(assessment, "{");
  expect(await noticesOfRun()).toEqual([
    expect.stringContaining(`${assessment} is damaged`),
    expect.stringContaining(`${timeline} is damaged`),
    `Line 4 of ${metrics} is damaged, and is dropped. ${metrics} has no record of 1 of the run's first 4 steps.`,
  ]);
  const page = readFileSync(report, "utf8");
  expect(page).toMatch(/"notice">timeline\.json is damaged.*lacks 1 of the first\s4 steps/s);
  expect(page).not.toContain("assessment.json is damaged");

  for (const path of [metrics, timeline]) rmSync(path);
  expect(await noticesOfRun()).toEqual([`${metrics} has no record of 4 of the run's first 4 steps.`]);
});
