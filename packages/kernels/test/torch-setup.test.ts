import { execFile } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterEach, describe, expect, test, vi } from "vitest";
import { expectInputError, scratchFolder } from "../../checkpoint/test/scratch.js";
import { chooseBackend, needsOwnProcess, setupTorch, torchStatus, usesTorchGpu } from "../src/index.js";
import { TYPES } from "../src/torch/addon.js";
import { fusesAttention } from "../src/torch/backend.js";
import { addonPath, builtTorchAddon, wheelFlags } from "../src/torch/build.js";
import { Device } from "../src/torch/device.js";
import { findWheel } from "../src/torch/find-wheel.js";
import { chooseGpu } from "../src/torch/gpus.js";
import { loadTorch } from "../src/torch/load.js";
import { recordedWheel, recordWheel } from "../src/torch/wheel.js";
import { skipTorch } from "./torch.js";

/** The drivers' files and TensorFlow's binding exist only if a test lists them. */
const machine = vi.hoisted(() => ({ files: [] }));
vi.mock("node:fs", async (original) => {
  const fs = await original();
  const isListed = (path) => machine.files.some((file) => path.endsWith(file));
  const existsSync = (path) =>
    /^\/(dev|proc|usr\/lib\/wsl)\/|tfjs_binding/.test(path) ? isListed(path) : fs.existsSync(path);
  return { ...fs, existsSync };
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  machine.files = [];
});

function write(path, contents = "") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
  return path;
}

function script(body, path = join(scratchFolder(), "program")) {
  chmodSync(write(path, `#!/bin/sh\n${body}\n`), 0o755);
  return path;
}

function fakeWheel(
  { version = "2.11.0+cu130", cuda = "'13.0'", hip = "None" } = {},
  folder = join(scratchFolder(), "torch"),
) {
  const fields = `debug = False\ncuda: Optional[str] = ${cuda}\nhip: Optional[str] = ${hip}\n`;
  write(join(folder, "version.py"), `__all__ = ['__version__', 'cuda']\n__version__ = '${version}'\n${fields}`);
  for (const file of ["include/ATen/ATen.h", "lib/libtorch.so"]) write(join(folder, file));
  return folder;
}

const fakePython = (wheel, path, paths = []) =>
  script(`echo '${JSON.stringify({ file: wheel ? join(wheel, "__init__.py") : null, paths })}'`, path);

/** It copies `addon` to its output, which is its last argument. */
const useCompiler = (addon) =>
  vi.stubEnv("CXX", script(`[ "$1" = --version ] && exit\nfor last; do :; done\ncp "${addon}" "$last"`));

function emptyCache() {
  const folder = scratchFolder();
  vi.stubEnv("XDG_CACHE_HOME", folder);
  for (const name of ["CUDA", "HIP", "ROCR"]) vi.stubEnv(`${name}_VISIBLE_DEVICES`, undefined);
  return join(folder, "offramp", "torch");
}

/** Sets up a wheel whose addon does not load. */
async function setUpFake(build) {
  const cache = emptyCache();
  const wheel = await findWheel({ wheel: fakeWheel(build) });
  await recordWheel(wheel);
  write(addonPath(wheel), "not a library");
  return { cache, wheel };
}

const onLinux = describe.skipIf(process.platform !== "linux");

onLinux("finding the wheel", () => {
  test("takes the first interpreter that has it, and the GPU libraries along that one's path", async () => {
    const [venv, conda, bin, packages] = Array.from({ length: 4 }, () => scratchFolder());
    const [inVenv, inConda, onPath] = [fakeWheel(), fakeWheel(), fakeWheel()];
    const library = write(join(packages, "nvidia/cu13/lib/libnvJitLink.so.13"));
    write(join(packages, "nvidia/cublas/lib/libcublasLt.so.12"));
    fakePython(inVenv, join(venv, "bin/python"), [packages, join(packages, "python.zip")]);
    fakePython(inConda, join(conda, "bin/python"));
    fakePython(onPath, join(bin, "python"));
    for (const [name, value] of Object.entries({ VIRTUAL_ENV: venv, CONDA_PREFIX: conda, PATH: bin }))
      vi.stubEnv(name, value);

    const wheel = await findWheel({});
    expect(wheel).toMatchObject({ directory: inVenv, version: "2.11.0+cu130", gpuKind: "CUDA", cudaVersion: "13.0" });
    expect(wheelFlags(wheel).filter((flag) => /\.so\./.test(flag))).toEqual([library]);
    expect(wheelFlags(wheel, "darwin").join(" ")).not.toMatch(/-Wl,|GLIBCXX/);
    expect((await findWheel({ python: conda })).directory).toBe(inConda);
    expect((await findWheel({ wheel: dirname(onPath) })).directory).toBe(onPath);
    fakePython(undefined, join(venv, "bin/python"));
    expect((await findWheel({})).directory).toBe(inConda);
    rmSync(join(conda, "bin"), { recursive: true });
    expect((await findWheel({})).directory).toBe(onPath);
    rmSync(join(bin, "python"));
    await expectInputError(findWheel({}), `"${venv}/bin/python -m pip install torch"`);
    rmSync(join(venv, "bin"), { recursive: true });
    await expectInputError(findWheel({}), "No Python was found");
  });

  test.each([
    [{ version: "2.100.0a0+git1", cuda: "None", hip: "'7.1.2'" }, "ROCm"],
    [{ version: "2.11.0+cpu", cuda: "None" }, undefined],
  ])("reads the build %o", async (build, gpuKind) => {
    expect(await findWheel({ wheel: fakeWheel(build) })).toMatchObject({ version: build.version, gpuKind });
  });
});

onLinux("setting up", () => {
  test("each refusal has its remedy, and leaves the earlier set-up alone", async () => {
    const { cache, wheel } = await setUpFake();
    const before = readdirSync(cache);
    const refuses = (options, ...fragments) => expectInputError(setupTorch(options), ...fragments);
    await refuses({ python: fakePython(fakeWheel({ version: "2.9.1" })) }, "2.11 or later", "--upgrade torch");
    await refuses({ python: join(cache, "python") }, "does not run as Python 3");
    await refuses({ python: "python", wheel: cache }, "not both");
    await refuses({ wheel: join(cache, "torch") }, "not a folder");
    await refuses({ wheel: cache }, "not a whole PyTorch");
    await refuses({ pyhton: "python" }, "no option pyhton");
    vi.stubEnv("CXX", "no-such-compiler");
    await refuses({ wheel: fakeWheel() }, "Install a C++ compiler");
    vi.stubEnv("CXX", script('[ "$1" = --version ] && exit\necho "unknown -std" >&2; exit 1'));
    await refuses({ wheel: fakeWheel() }, "unknown -std", "C++20");
    useCompiler(addonPath(wheel));
    await refuses({ wheel: fakeWheel() }, "could not be loaded", "import torch");
    expect([recordedWheel(), readdirSync(cache)]).toEqual([wheel, before]);
  });

  test("the status says what has become of the wheel or its record", async () => {
    const says = async (detail) =>
      expect(await torchStatus()).toMatchObject({ available: false, detail: expect.stringMatching(detail) });
    emptyCache();
    await says(/not set up.*pip install torch.*setup-torch/);
    const { cache, wheel } = await setUpFake();
    fakeWheel({ version: "2.12.0" }, wheel.directory);
    await says(/changed from 2.11.0\+cu130 to 2.12.0.*setup-torch/);
    rmSync(wheel.directory, { recursive: true });
    await says(/no longer in.*setup-torch/);
    for (const [record, detail] of [
      ["{", /damaged.*setup-torch/],
      ['{"version":1}', /damaged/],
      ['{"version":2}', /Upgrade Offramp/],
    ]) {
      write(join(cache, "wheel.json"), record);
      await says(detail);
    }
  });

  test("ranks that rebuild at once each get the whole addon", async () => {
    const { cache, wheel } = await setUpFake();
    rmSync(addonPath(wheel));
    useCompiler(write(join(scratchFolder(), "addon"), "whole"));
    const built = await Promise.all([1, 2, 3].map(async () => readFileSync(await builtTorchAddon(wheel), "utf8")));
    expect([built, readdirSync(cache).length]).toEqual([["whole", "whole", "whole"], 2]);
  });

  test.skipIf(skipTorch)("a real wheel is built once, tried and recorded", async () => {
    const real = recordedWheel();
    useCompiler(await builtTorchAddon(real));
    emptyCache();
    vi.stubEnv("CUDA_VISIBLE_DEVICES", "-1");
    const onNotice = vi.fn();
    const found = await setupTorch({ python: fakePython(real.directory), onNotice });
    expect(found).toMatchObject({ version: real.version, precision: "fp32", gpus: [], gpuProblem: expect.any(String) });
    expect(await builtTorchAddon(recordedWheel(), onNotice)).toBe(found.addonPath);
    expect(onNotice).toHaveBeenCalledOnce();
  });
});

onLinux("choosing the backend", () => {
  async function choose(options = {}) {
    const notices = [];
    const backend = await chooseBackend({ ...options, onNotice: (notice) => notices.push(notice) });
    return [backend, needsOwnProcess(options), ...notices];
  }

  test("auto loads torch only where there is a driver, and says why it stays on the CPU", async () => {
    emptyCache();
    machine.files = ["/dev/nvidiactl"];
    expect(await choose()).toEqual(["native", false]);
    await setUpFake({ cuda: "None" });
    expect(await choose()).toEqual(["native", false, expect.stringMatching(/CPU only.*install a build.*for CUDA/)]);
    await setUpFake();
    expect(await choose()).toEqual(["native", true, expect.stringMatching(/Using the CPU.*could not be loaded/)]);
    for (const options of [{ device: "cpu" }, { backend: "native" }, { precision: "int16" }, { weightType: "int4" }])
      expect(await choose(options)).toEqual(["native", false]);
    vi.stubEnv("CUDA_VISIBLE_DEVICES", "");
    expect(await choose()).toEqual(["native", false]);
    vi.stubEnv("CUDA_VISIBLE_DEVICES", undefined);
    machine.files = [];
    expect([await choose(), await usesTorchGpu({})]).toEqual([["native", false], false]);
  });

  test("cuda takes torch once that is set up, and until then tensorflow", async () => {
    emptyCache();
    await expectInputError(choose({ device: "cuda" }), "setup-torch");
    machine.files = ["tfjs_binding.node"];
    expect(await choose({ device: "cuda" })).toEqual(["tensorflow", true]);
    await expectInputError(choose({ device: "mps" }), "setup-torch");
    await setUpFake();
    expect([await choose({ device: "cuda" }), await usesTorchGpu({ device: "cuda" })]).toEqual([["torch", true], true]);
    expect(await choose({ device: "cuda", backend: "tensorflow" })).toEqual(["tensorflow", true]);
    await expectInputError(choose({ device: "mps", backend: "tensorflow" }), "`backend` torch");
    await expectInputError(choose({ device: "cuda", backend: "native" }), "only on the CPU");
  });
});

onLinux("choosing the GPU", () => {
  /** The choice, given what the addon reports. */
  function choose(options, { count = 0, driver = 13_000, gpuKind = "CUDA" } = {}) {
    const gpus = Array.from({ length: count }, (_, index) => ["Some GPU", 24e9, `id ${index}`]);
    const wheel = { version: "2.11.0", gpuKind, cudaVersion: "13.0" };
    return chooseGpu({ wheel, addon: { gpus: () => [gpus, driver, ""] } }, options);
  }

  test("each rank takes its own, or the one that its launcher shows it", () => {
    emptyCache();
    expect(choose({ localRank: 1 }, { count: 2 })).toEqual({
      device: "cuda:1",
      description: "Some GPU, 24 GB",
      uuid: "id 1",
    });
    expect(choose({ device: "mps" }, { count: 1, gpuKind: "MPS" }).device).toBe("mps:0");
    expect([choose({ device: "cpu" }, { count: 2 }), choose({})]).toEqual([undefined, undefined]);
    expect(() => choose({ localRank: 1 }, { count: 1 })).toThrow("1 GPU for at least 2 ranks");
    vi.stubEnv("CUDA_VISIBLE_DEVICES", "5");
    expect(choose({ localRank: 5 }, { count: 1 }).device).toBe("cuda:0");
  });

  test.each([
    ["cuda", { driver: 0 }, /No NVIDIA driver/],
    ["cuda", { driver: 12_040 }, /supports CUDA 12.4.*needs CUDA 13.0.*Update the driver.*for CUDA 12 /],
    ["cuda", {}, /shows no GPU.*nvidia-smi/],
    ["cuda", { gpuKind: "ROCm" }, /amdgpu driver/],
    ["cuda", { gpuKind: "MPS", count: 1 }, /use mps or cpu/],
    ["mps", { count: 1 }, /use cuda or cpu/],
  ])("%s with %o is refused", (device, found, message) => {
    emptyCache();
    expect(() => choose({ device }, found)).toThrow(message);
  });
});

test.skipIf(skipTorch)("ATen answers whether it fuses attention in bf16, as it does on any CPU", async () => {
  const device = new Device((await loadTorch()).addon.open("cpu"), "cpu");
  for (const group of [1, 2]) expect(fusesAttention(device, TYPES.bf16, group)).toBe(true);
});

test.skipIf(skipTorch)("a worker thread can be ended in mid-op, and another can then use torch", async () => {
  const worker = `
    const { parentPort, workerData } = require("node:worker_threads");
    const addon = require(workerData);
    addon.setThreads(2);
    const session = addon.open("cpu");
    const [ones, sum] = [session.bind("ones", ""), session.bind("sum", "")];
    const [kept, total] = [session.keep(ones([1e6])), new Float32Array(1)];
    session.read(sum(kept), total);
    parentPort.postMessage(total[0]);
    for (;;) sum(kept);`;
  const program = `
    import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    for (const _ of [1, 2]) {
      const worker = new Worker(process.argv[1], { eval: true, workerData: process.argv[2], execArgv: [] });
      console.log(String(await once(worker, "message")));
      await worker.terminate();
    }`;
  const args = ["--input-type=module", "-e", program, worker, await builtTorchAddon(recordedWheel())];
  expect(await promisify(execFile)(process.execPath, args)).toEqual({ stdout: "1000000\n1000000\n", stderr: "" });
});

test.skipIf(skipTorch || process.platform !== "linux")(
  "auto takes a GPU that the addon lists, and says so",
  async () => {
    const { addon, wheel } = await loadTorch();
    // The tests' own wheel may be for the CPU only.
    await setUpFake();
    machine.files = ["/dev/nvidiactl"];
    vi.spyOn(wheel, "gpuKind", "get").mockReturnValue("CUDA");
    vi.spyOn(addon, "gpus").mockReturnValue([[["Some GPU", 24e9, ""]], 13_000, ""]);
    const onNotice = vi.fn();
    expect([await chooseBackend({ onNotice }), await usesTorchGpu({})]).toEqual(["torch", true]);
    expect(onNotice.mock.calls).toEqual([[expect.stringContaining("Found a GPU (Some GPU, 24 GB)")]]);
  },
);
