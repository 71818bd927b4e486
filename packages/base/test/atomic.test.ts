import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { expectInputError, scratchFolder } from "../../checkpoint/test/scratch.js";
import { writeFileAtomically, writeFolderAtomically } from "../src/index.js";

const beforeCall = vi.hoisted(() => vi.fn());
vi.mock("node:fs/promises", async (importOriginal) => {
  const real = await importOriginal();
  const watched = ["open", "mkdir", "rename", "rm"].map((name) => [
    name,
    async (...parameters) => {
      beforeCall(name, ...parameters);
      return real[name](...parameters);
    },
  ]);
  return { ...real, ...Object.fromEntries(watched) };
});
afterEach(() => beforeCall.mockReset());

const fillWith = (text) => async (folder) => {
  mkdirSync(join(folder, "inner"));
  writeFileSync(join(folder, "inner", "a"), text);
  writeFileSync(join(folder, text), text);
};
const kinds = {
  file: {
    write: (path, text) => writeFileAtomically(path, text),
    read: (path) => readFileSync(path, "utf8"),
    afterCrash: ["new", "old"],
  },
  folder: {
    write: (path, text) => writeFolderAtomically(path, fillWith(text)),
    read: (path) => {
      const text = readFileSync(join(path, "inner", "a"), "utf8");
      expect(readdirSync(path).sort()).toEqual(["inner", text].sort());
      return text;
    },
    afterCrash: ["new", "nothing", "old"],
  },
};

test.each(Object.keys(kinds))("a crash never leaves part of a %s, and the next write cleans up", async (kind) => {
  const { write, read, afterCrash } = kinds[kind];
  const parent = join(scratchFolder(), "made", "on demand");
  await write(join(parent, "model"), "old");

  // A copy taken before each call to the file system is what a kill at that moment would leave.
  const crashes = [];
  const snapshot = () => {
    crashes.push(scratchFolder());
    cpSync(parent, crashes.at(-1), { recursive: true });
  };
  beforeCall.mockImplementation(snapshot);
  await write(join(parent, "model"), "new");
  beforeCall.mockReset();
  expect(readdirSync(parent)).toEqual(["model"]);

  const seen = new Set();
  for (const crash of crashes) {
    const path = join(crash, "model");
    seen.add(existsSync(path) ? read(path) : "nothing");
    await write(path, "next");
    expect([readdirSync(crash), read(path)]).toEqual([["model"], "next"]);
  }
  expect([...seen].sort()).toEqual(afterCrash);
});

test.each(Object.keys(kinds))("the old %s stays if the new one cannot be moved into place", async (kind) => {
  const { write, read } = kinds[kind];
  const parent = scratchFolder();
  const path = join(parent, "model");
  await write(path, "old");
  let failed = false;
  beforeCall.mockImplementation((name, _from, to) => {
    if (name !== "rename" || !to.endsWith("model") || failed) return;
    failed = true;
    throw Object.assign(new Error("no space"), { code: "ENOSPC" });
  });
  await expectInputError(write(path, "new"), path, "disk is full");
  expect([readdirSync(parent), read(path)]).toEqual([["model"], "old"]);
});

test("a writer's own error passes through, and the old folder stays", async () => {
  const parent = scratchFolder();
  const path = join(parent, "model");
  await kinds.folder.write(path, "old");
  const failing = (error) => writeFolderAtomically(path, () => Promise.reject(error));
  const missingSource = Object.assign(new Error("no tokenizer.json to copy"), { code: "ENOENT" });
  await expect(failing(missingSource)).rejects.toBe(missingSource);
  await expectInputError(failing(Object.assign(new Error("no space"), { code: "ENOSPC" })), path, "disk is full");
  expect([readdirSync(parent), kinds.folder.read(path)]).toEqual([["model"], "old"]);
});

test("writes to different paths in one folder leave each other alone", async () => {
  const parent = scratchFolder();
  await writeFolderAtomically(join(parent, "model.v2"), async (folder) => {
    await writeFileAtomically(join(parent, "model"), Uint8Array.of(65));
    await fillWith("new")(folder);
  });
  expect([kinds.file.read(join(parent, "model")), kinds.folder.read(join(parent, "model.v2"))]).toEqual(["A", "new"]);
});

test("a link to a folder is followed, not replaced", async () => {
  const [link, target] = [join(scratchFolder(), "model"), join(scratchFolder(), "elsewhere")];
  mkdirSync(target);
  symlinkSync(target, link, "junction");
  await kinds.folder.write(link, "new");
  expect(kinds.folder.read(target)).toBe("new");
});

test("a file in the way is refused and kept", async () => {
  const path = join(scratchFolder(), "notes.txt");
  writeFileSync(path, "mine");
  await expectInputError(kinds.folder.write(path, "new"), path, "a file has that name");
  await expectInputError(kinds.file.write(join(path, "inside"), "new"), path);
  expect(kinds.file.read(path)).toBe("mine");
});
