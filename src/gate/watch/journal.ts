/** A watcher's log. Each change of leader is a line on stdout, and all else goes to stderr. */

import type { Adviser } from "../../command/adviser.ts";
import { handoverJson } from "../../command/outcome.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { nameOf } from "../../lock/object.ts";
import type { Workload } from "../../lock/pod.ts";
import { formatTime } from "../../lock/time.ts";
import { note, print } from "../../output/streams.ts";
import { asJson, printable } from "../../output/text.ts";
import type { Progress } from "../../runtime/env.ts";
import { type Failover, failoverWords } from "./steps/history.ts";

export interface Journal {
  about(workload?: Workload): Progress;
  failover(workload: Workload, failover: Failover): void;
}

export function openJournal(cluster: Cluster, adviser: Adviser, isJson: boolean): Journal {
  const line = (type: string, workload: Workload | undefined, message: string, fields = {}) => {
    const time = formatTime(cluster.serverNowMs());
    if (isJson) return asJson({ time, type, workload: workload ?? null, message, ...fields }, 0);
    const subject = workload ? `${nameOf(workload)} in ${workload.namespace}: ` : "";
    return printable(`${time} ${type === "warning" ? "warning: " : ""}${subject}${message}`);
  };
  return {
    about: (workload) => ({
      step: (summary) => note(line("step", workload, summary)),
      warn(warning) {
        const words = adviser.lines(warning, "").map((text) => text.trim());
        note(line("warning", workload, words.join("; ")));
      },
      waiting() {},
    }),
    failover(workload, failover) {
      const { cause } = failover;
      const type = cause === "upgrade" ? "turn" : "failover";
      print(line(type, workload, failoverWords(failover), { cause, ...handoverJson(failover) }));
    },
  };
}
