import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { nativeStatus, openBackend } from "../src/index.js";
import { loadAddon } from "../src/native/addon.js";
import { BufferPool } from "../src/native/buffer-pool.js";
import { compilerRemedy } from "../src/native/compiler.js";

afterEach(() => vi.unstubAllEnvs());

test("the fastest precision follows from the instruction set, and no clock is read", async () => {
  const clock = vi.spyOn(performance, "now");
  for (const set of (await loadAddon()).instructionSets()) {
    vi.stubEnv("OFFRAMP_ISA", set);
    const expected = /bf16|amx/.test(set) ? "bf16" : set.startsWith("avx") ? "int16" : "fp32";
    expect((await openBackend({ precision: "fastest", threads: 1 })).precision).toBe(expected);
    const pretraining = await openBackend({ precision: "fastest", fromScratch: true, threads: 1 });
    expect(pretraining.precision).toBe(set === "avx2" ? "int8" : expected);
  }
  expect((await openBackend({ backend: "reference", precision: "fastest" })).precision).toBe("fp32");
  expect(clock).not.toHaveBeenCalled();
  clock.mockRestore();
});

test.skipIf(process.platform === "win32")("the status says that it is compiling, before it does", async () => {
  const compiler = join(scratchFolder(), "failing-compiler");
  writeFileSync(compiler, '#!/bin/sh\n[ "$1" = --version ]\n', { mode: 0o755 });
  // Other flags name a build that does not exist yet.
  vi.stubEnv("CXXFLAGS", "-DNEVER_BUILT");
  vi.stubEnv("CXX", compiler);
  const notices = [];
  const status = nativeStatus((notice) => notices.push(notice));
  expect(notices).toEqual([expect.stringMatching(/^Compiling/)]);
  expect((await status).available).toBe(false);
});

test("each system is advised a compiler that brings its own C++ library", () => {
  expect(compilerRemedy("win32")).toMatch(/winget install MartinStorsjo.LLVM-MinGW.UCRT/);
  expect(compilerRemedy("darwin")).toMatch(/xcode-select/);
  expect(compilerRemedy("linux")).toMatch(/apt install g\+\+/);
});

test("the pool lends its arrays again, and of large ones keeps at most twice its peak use, however the lengths vary", async () => {
  const pool = new BufferPool(await loadAddon());
  const borrow = (size) => {
    const length = size * 10_000;
    const loan = pool.take(length);
    loan.giveBack();
    expect(loan.values.length).toBe(length);
    return loan.whole;
  };
  const [outgrown, first] = [borrow(900), borrow(1000)];
  expect([900, 700].map((size) => borrow(size) === first)).toEqual([true, true]);
  expect(first === outgrown).toBe(false);
  const recent = borrow(600);
  for (const size of [350, 200]) borrow(size);
  expect(borrow(600) === recent).toBe(true);
  expect(borrow(1000) === first).toBe(false);
});
