/** The election libraries that a lock can give away, and that need other treatment than the rest. */

import { isPerProcess } from "./identity.ts";

export interface Library {
  /** As markers store it. */
  id: string;
  title: string;
  /** The server derives this field manager from its user agent. */
  manager: string;
  /** It times a holder by its own lease duration, so only a refresh, a bar or the admission policy holds it back. */
  hasOwnDuration: boolean;
  /** It waits out a whole lease on a holder of "", and takes a lock at once only if the holder is null. */
  needsNullHolder?: boolean;
  crashesOnBar?: boolean;
}

const LIBRARIES: Library[] = [
  {
    id: "java",
    title: "the official Java client",
    manager: "Kubernetes Java Client",
    hasOwnDuration: true,
    needsNullHolder: true,
  },
  { id: "python", title: "the Python client", manager: "OpenAPI-Generator", hasOwnDuration: true, crashesOnBar: true },
  { id: "fabric8", title: "fabric8", manager: "fabric8-kubernetes-client", hasOwnDuration: false },
];

export function libraryNamed(id: string | undefined): Library | undefined {
  return LIBRARIES.find((library) => library.id === id);
}

export function libraryWriting(manager: string | undefined): Library | undefined {
  return LIBRARIES.find((library) => library.manager === manager);
}

/** Those that go by their own lease duration, and that could have written these identities under locks of these names. */
export function electorsThatBreakIn(library: Library | undefined, identities: string[], lockNames: string[]): string[] {
  if (library) return library.hasOwnDuration ? [library.title] : [];
  const oldGo = "client-go before 0.27";
  // `<hostname>_<uuid>` is client-go's convention.
  if (identities.length > 0 && identities.every((it) => it.includes("_") && isPerProcess(it))) return [oldGo];
  if (lockNames.some((name) => name.startsWith("istio"))) return ["Istio"];
  return [oldGo, "the official Java and Python clients", "the C# client before 19.0.2"];
}
