import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

/** For the rest of the test, which is skipped if there is none. */
export async function openChromium(skip) {
  const executablePath = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "chromium.exe"].map((name) => join(folder, name)))
    .find(existsSync);
  if (!process.env.OFFRAMP_REQUIRE_ALL) skip(!executablePath, "chromium is not on PATH");
  expect(executablePath, "OFFRAMP_REQUIRE_ALL is set, but chromium is not on PATH").toBeDefined();

  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  onTestFinished(() => browser.close());
  return browser;
}
