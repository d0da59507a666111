import { writeFileSync } from "node:fs";
import { build, type Plugin } from "esbuild";
import { licencesOf } from "./licences.ts";

/**
 * client-node's KubeConfig imports everything that any of its methods needs, which would take most of the start-up
 * time. These imports serve only its generated API client, its fetch adapter and token refreshes that we never call.
 */
const UNUSED = /^(\.\/gen\/index\.js|node-fetch|openid-client|jsonpath-plus)$/;

/** Still in the bundle, but evaluated only when a SOCKS proxy is used. */
const LAZY_SOCKS = `export function SocksProxyAgent(...args) {
  return new (require("socks-proxy-agent").SocksProxyAgent)(...args);
}`;

const slimClientNode: Plugin = {
  name: "slim-client-node",
  setup(bundler) {
    bundler.onResolve(
      { filter: new RegExp(`${UNUSED.source}|^socks-proxy-agent$`) },
      ({ path, importer, resolveDir }) =>
        /client-node[\\/]dist/.test(importer) ? { path, namespace: "slim", pluginData: resolveDir } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "slim" }, ({ path, pluginData }) => ({
      contents: UNUSED.test(path) ? "module.exports = {};" : LAZY_SOCKS,
      resolveDir: pluginData,
    }));
  },
};

/** Slow to load, and of no use to most runs. */
const SELDOM = /^(node:(child_process|crypto|https?|readline\/promises|zlib)|cli-table3|hpagent)$/;

/** Puts a stand-in before each, which loads the module when one of its exports is first used. */
const loadOnUse: Plugin = {
  name: "load-on-use",
  setup(bundler) {
    bundler.onResolve({ filter: SELDOM }, ({ path, namespace }) =>
      namespace === "on-use" ? undefined : { path, namespace: "on-use" },
    );
    bundler.onLoad({ filter: /./, namespace: "on-use" }, async ({ path }) => {
      const { default: real } = await import(path);
      const loaded = `require(${JSON.stringify(path)})`;
      const getters = Object.keys(real).map((name) => `get ${name}() { return ${loaded}.${name}; }`);
      const standIn =
        typeof real === "function" ? `function (...args) { return new (${loaded})(...args); }` : `{ ${getters} }`;
      return { contents: `module.exports = ${standIn};`, resolveDir: "." };
    });
  },
};

const { metafile } = await build({
  entryPoints: ["src/main.ts"],
  outfile: "dist/kubectl-leader.cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  logLevel: "warning",
  plugins: [slimClientNode, loadOnUse],
  metafile: true,
  // Paths appear in the bundle, which must not depend on where a linked node_modules really is.
  preserveSymlinks: true,
});
writeFileSync("dist/THIRD-PARTY-LICENSES", licencesOf(metafile));
