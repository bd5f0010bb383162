import { ensureBinaries } from "../../runtime/testing/binaries.ts";

/** Installs once, before the test files would each try to. */
export default async function setup() {
  await ensureBinaries({ onProgress: (line) => console.error(line) });
}
