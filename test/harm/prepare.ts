/** Builds and installs what these tests need, since the nodes' network has no way out. */

import { execFileSync } from "node:child_process";
import { argoPrograms } from "../bed/binaries.ts";

execFileSync("go", ["-C", "test/harm/extension", "build", "-buildvcs=false", "-o", "../../../dist/"], {
  stdio: "inherit",
});
await argoPrograms();
