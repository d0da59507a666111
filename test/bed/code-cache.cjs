// Preloaded into the plugin, which spends a quarter of a short run on compiling its bundle. Node 22 can do this itself.
const { existsSync, readFileSync, renameSync, statSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { Script } = require("node:vm");

require.extensions[".cjs"] = (module, filename) => {
  const { ino, mtimeMs } = statSync(filename);
  const cache = join(process.env.CODE_CACHE_FOLDER, `code-cache-${ino}-${mtimeMs}`);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const script = new Script(Module.wrap(readFileSync(filename, "utf8")), { filename, cachedData });
  // At the end it also has the functions that were compiled on the way.
  process.on("exit", (code) => {
    if (cachedData || code !== 0 || !process.argv.includes("ls")) return;
    writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
    renameSync(`${cache}.${process.pid}`, cache);
  });
  script.runInThisContext()(module.exports, Module.createRequire(filename), module, filename, dirname(filename));
};
