import { afterEach, expect, test, vi } from "vitest";
import { coloured } from "../src/commands/generation-text.js";

afterEach(() => vi.unstubAllEnvs());

test("each source but the full model has a colour, unless NO_COLOR is set", () => {
  const shown = () => [undefined, "full", "draft", "lookup", "early"].map((source) => coloured({ text: "a", source }));
  vi.stubEnv("TERM", "xterm");
  vi.stubEnv("NO_COLOR", "");
  expect(shown()).toEqual(["a", "a", "\x1b[32ma\x1b[39m", "\x1b[36ma\x1b[39m", "\x1b[33ma\x1b[39m"]);
  vi.stubEnv("NO_COLOR", "1");
  expect(shown().join("")).toBe("aaaaa");
});
