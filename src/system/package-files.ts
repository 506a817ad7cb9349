import { fileURLToPath } from "node:url";

/** The path of a built file. This works from `src/system` and from the bundles in `dist`, which lie equally deep. */
export function packageFilePath(
  name:
    | "kernels.wasm"
    | "java"
    | "lib/job-api.js"
    | `web/page.${"js" | "css"}`
    | "types/index.d.ts"
    | `bin/${"howdah" | "runner" | "launcher" | "fetcher" | "packer"}.js`,
): string {
  return fileURLToPath(new URL(`../../dist/${name}`, import.meta.url));
}
