/** The election libraries that a lock can give away, and that need other treatment than the rest. */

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
];

export function libraryNamed(id: string | undefined): Library | undefined {
  return LIBRARIES.find((library) => library.id === id);
}

export function libraryWriting(manager: string | undefined): Library | undefined {
  return LIBRARIES.find((library) => library.manager === manager);
}
