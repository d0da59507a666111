/** Pieces of CEL that our admission policies share. None can fail. */

/** What the client's token says of its Pod, or "". */
export function tokenField(key: "pod-name" | "pod-uid" | "node-name"): string {
  return `request.userInfo.?extra[?'authentication.kubernetes.io/${key}'][?0].orValue('')`;
}

/** A text field of the JSON in `record`, or "". */
export function textIn(record: string, field: string): string {
  return `(${record}.find('"${field}" *: *"[^"]*') + '"""').split('"')[3]`;
}
