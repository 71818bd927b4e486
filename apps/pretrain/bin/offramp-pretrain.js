#!/usr/bin/env node
// Not a static import, whose failure could not be caught.
const { main } = await import("../dist/main.js").catch((error) => {
  if (error.code !== "ERR_MODULE_NOT_FOUND" && error.code !== "MODULE_NOT_FOUND") throw error;
  console.error(
    'Offramp is not fully built. In a clone, run "npx -y pnpm@10.34.10 bootstrap"; elsewhere, reinstall it.',
  );
  process.exit(1);
});

process.exitCode = await main(process.argv.slice(2));
