import { expect, test } from "vitest";
import { electionSwitch } from "../../src/diagnose/rules/wanted.ts";
import { LOG_GAP, readElectionLog } from "../../src/lock/election-log.ts";

const USER = "system:serviceaccount:shop:op";
const denial = (what, verb = "get") =>
  `${what} is forbidden: User "${USER}" cannot ${verb} resource "x" in API group "" in the namespace "shop"`;
const ATTEMPT = "I1225 leaderelection.go:257] attempting to acquire leader lease shop/op...";

test.for([
  ["klog", ATTEMPT, "waits"],
  ["old klog", "attempting to acquire leader lease  shop/op...", "waits"],
  ["structured klog", 'I1225 "Attempting to acquire leader lease..." logger="leaderelection" lock="shop/op"', "waits"],
  [
    "slog text",
    'time=2026-12-25T10:00:00Z level=INFO msg="Attempting to acquire leader lease..." lock=shop/op',
    "waits",
  ],
  ["JSON, the lock first", '{"lock":"shop/op","level":"info","msg":"Successfully acquired lease"}', "leads"],
  ["JSON with spaces", '{"msg": "Successfully acquired lease", "lock": "shop/op"}', "leads"],
  ["JSON around klog", '{"msg":"successfully acquired lease shop/op\\n"}', "leads"],
  ["CRLF", `${ATTEMPT}\r\nsuccessfully acquired lease shop/op\r\n`, "leads"],
  ["a lost lock", "successfully acquired lease shop/op\nfailed to renew lease shop/op: timed out", "lost"],
])("incident 33, %s: the lock is found", ([, log, status]) => {
  expect(readElectionLog(log).mentions).toMatchObject([{ namespace: "shop", name: "op", status }]);
});

test.for([
  [`error retrieving resource lock shop/op: ${denial('leases.coordination.k8s.io "op"')}`, "lease"],
  [`error retrieving resource lock shop/op: ${denial('configmaps "op"')}`, "configmap"],
  [JSON.stringify({ msg: "Error retrieving lease lock", err: denial('endpoints "op"'), lock: "shop/op" }), "endpoints"],
  [`${ATTEMPT}\nerror initially creating leader election record: ${denial("configmaps", "create")}`, "configmap"],
])("a denial tells the kind and the user: %s", ([log, kind]) => {
  expect(readElectionLog(log).mentions).toEqual([
    { namespace: "shop", name: "op", kind, status: "forbidden", user: USER },
  ]);
});

test("each of several locks is found, and other lines name none", () => {
  const log = `${ATTEMPT}\nblock=a/b lock=c/d\n${denial('configmaps "settings"')}\n${ATTEMPT.replace("op.", "second.")}`;
  expect(readElectionLog(log).mentions.map(({ name }) => name)).toEqual(["op", "second"]);
});

test.for([
  ["--leader-elect", true],
  ["-leader-election=true", true],
  ["ENABLE_LEADER_ELECTION=true", true],
  ["--enable-leader-election=false", false],
  ["--disable-leader-election", false],
  ["--disable-leader-election=false", true],
  ["--leader-election-namespace=shop", undefined],
])("%s turns an election on: %s", ([word, expected]) => {
  expect(electionSwitch({ words: [word] })).toBe(expected);
});

test.each([
  ["acquired lost campaign", true],
  ["acquired lost campaign error", true],
  ["campaign", false],
  ["acquired error", false],
  ["acquired lost error", false],
  ["acquired lost campaign acquired", false],
  ["acquired lost campaign lost", false],
])("whether an elector competes again after the lines: %s", (lines, expected) => {
  const words = {
    campaign: "attempting to acquire leader lease",
    acquired: "successfully acquired lease",
    lost: "failed to renew lease",
    error: "error retrieving resource lock",
  };
  const log = lines.replace(/\w+ ?/g, (word) => `${words[word.trim()]} shop/op\n`);
  expect(readElectionLog(log).mentions[0].competesAgain ?? false).toBe(expected);
});

const LEADS = "attempting to acquire leader lease shop/op...\nsuccessfully acquired lease shop/op\n";
const failed = (why) => `E0101 10:00:00.0 1 leaderelection.go:436] error retrieving resource lock shop/op: ${why}\n`;

test("one request that fails is no lost lock", () => {
  expect(readElectionLog(LEADS + failed("EOF")).mentions).toMatchObject([{ status: "leads" }]);
});

test("nothing is known of a gap", () => {
  const again = `${LEADS}failed to renew lease shop/op\nattempting to acquire leader lease shop/op...\n`;
  expect(readElectionLog(again).mentions).toMatchObject([{ competesAgain: true }]);
  expect(readElectionLog(`${again}${LOG_GAP}\n`).mentions).toMatchObject([{ isStale: true, competesAgain: undefined }]);
});

test.for([
  [failed("Unauthorized"), "token"],
  [failed('Internal error occurred: failed calling webhook "a.example": connection refused'), "webhook"],
  [failed("context deadline exceeded") + failed("client rate limiter Wait returned an error"), "slow"],
  [`${failed("etcdserver: request timed out")}F0101 leaderelection lost\n`, "storage"],
  [failed("Unauthorized") + LEADS, undefined],
  ["E0101 10:00:00.0 1 db.go:1] cannot reach the database: connection refused\n", undefined],
])("the cause in %j is %s", ([log, cause]) => {
  expect(readElectionLog(log).complaint.cause).toBe(cause);
});

test.for([
  "Authorization: Bearer s3cr3t-value",
  "token eyJhbGci.s3cr3t.sig",
  "https://op:s3cr3t@db/x",
  "op:s3cr3t@tcp(db)/x",
  '{"password":"s3cr3t two"}',
  '\\"api_key\\":\\"s3cr3t\\"',
  "AWS_SECRET_ACCESS_KEY=s3cr3t",
  "run --client-secret s3cr3t",
])("a quote of %s has no credential", (text) => {
  expect(readElectionLog(`FATAL ${text}`).complaint.text).toMatch(/^(?!.*s3cr3t).*REDACTED/);
});
