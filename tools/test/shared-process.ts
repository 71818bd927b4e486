// Runs before every test file, and leaves the process as the next file expects to find it.
import { afterAll, vi } from "vitest";

// Node takes a tenth of a second to read these as it starts. This process has them already, and no child needs them.
delete process.env.NODE_EXTRA_CA_CERTS;

afterAll(() => {
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals();
});
