import { compile } from "./package/compile.ts";
import { thisPlatform } from "./package/platforms.ts";

console.log(compile(thisPlatform(), "dist/bin"));
