import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "./api.ts";
import { Judge } from "./judge.ts";
import { unique } from "./names.ts";
import { GO_SETTINGS, Process } from "./process.ts";
import { Sandbox } from "./sandbox.ts";

/** A sandbox whose Pods really run, and the ways to install and upgrade an app in it. */
export abstract class AppSandbox<App> extends Sandbox {
  protected readonly judges = new Map([["main", this.judge]]);

  protected abstract manifestOf(app: App): Json;

  /** Containers of one name compete with each other. `judge` is that of those named `main`. */
  judgeOf(container: string): Judge {
    const judge = this.judges.get(container) ?? new Judge();
    this.judges.set(container, judge);
    return judge;
  }

  /** The `kubectl apply` command for an app, to run or to wrap. */
  applying(app: App): string[] {
    const file = join(this.cluster.dir, `${unique("manifest")}.json`);
    writeFileSync(file, JSON.stringify(this.manifestOf(app)));
    return [join(this.cluster.bin, "kubectl"), "apply", "--validate=false", "--filename", file];
  }

  /** Creates or updates an app, and returns without waiting for its Pods. */
  async apply(app: App): Promise<void> {
    await this.exec(this.applying(app));
  }

  /** The folder of a Helm chart with an app and any other objects. */
  chart(app: App, ...objects: Json[]): string {
    const folder = mkdtempSync(join(this.cluster.dir, "chart-"));
    writeFileSync(join(folder, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: "op", version: "1.0.0" }));
    mkdirSync(join(folder, "templates"));
    for (const [index, object] of [this.manifestOf(app), ...objects].entries()) {
      writeFileSync(join(folder, "templates", `${index}.yaml`), JSON.stringify(object, null, 2));
    }
    return folder;
  }

  /** Starts a tool such as Helm against this namespace. */
  start(argv: string[]): Process {
    const env = { ...GO_SETTINGS, HOME: mkdtempSync(join(this.cluster.dir, "home-")), KUBECONFIG: this.kubeconfig };
    return this.adopt(new Process(argv, { env }));
  }

  /** Runs one to its end, and throws if it fails. */
  async exec(argv: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.start(argv).finished();
    if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}\n${stdout}${stderr}`);
    return stdout;
  }
}
