import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const DISABLED_FEATURES = [
  // Each new page has a window, whose own controls these draw in further processes. That is half of a page's cost.
  ...["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIReloadButton", "InitialWebUI"],
  ...["PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"],
  // This list replaces Playwright's, so it repeats those that keep the browser off the network and its pages steady.
  ...["AimEnabled", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"],
  ...["PreconnectToSearch", "HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "PaintHolding"],
  ...["AvoidUnnecessaryBeforeUnloadCheckSync", "AvoidCorsURLLoaderRestartOnRedirect", "DestroyProfileOnBrowserClose"],
  ...["SuppressFullscreenFromUnfocusedView", "ThirdPartyStoragePartitioning"],
];

/** The test is skipped if there is none. The caller closes it. */
export function launchChromium(skip) {
  const executablePath = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "chromium.exe"].map((name) => join(folder, name)))
    .find(existsSync);
  if (!process.env.OFFRAMP_REQUIRE_ALL) skip(!executablePath, "chromium is not on PATH");
  expect(executablePath, "OFFRAMP_REQUIRE_ALL is set, but chromium is not on PATH").toBeDefined();
  const args = ["--disable-gpu", "--disable-quic", `--disable-features=${DISABLED_FEATURES.join()}`];
  return chromium.launch({ executablePath, args });
}

/** For the rest of the test. */
export async function openChromium(skip) {
  const browser = await launchChromium(skip);
  onTestFinished(() => browser.close());
  return browser;
}
