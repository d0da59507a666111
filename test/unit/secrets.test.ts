import { expect, test } from "vitest";
import { withoutSecrets } from "../../src/render/words/secrets.ts";

test.each([
  ["helm upgrade op ./chart --set image.tag=v2 --wait", "helm upgrade op ./chart --set image.tag=v2 --wait"],
  ["helm upgrade --password hunter2 op", "helm upgrade --password REDACTED op"],
  ["helm upgrade --kube-token=abc op", "helm upgrade --kube-token=REDACTED op"],
  ["helm upgrade --set tag=v2,db.Password=a,b op", "helm upgrade --set tag=v2,db.Password=REDACTED op"],
  ["helm upgrade --pass-credentials --wait", "helm upgrade --pass-credentials --wait"],
  ['helm upgrade --set-json {"apiKey":"abc"}', 'helm upgrade --set-json {"apiKey":REDACTED'],
  ["helm upgrade op https://me:abc@charts.test/op", "helm upgrade op https://REDACTED@charts.test/op"],
  ["env API_TOKEN=abc ./deploy", "env API_TOKEN=REDACTED ./deploy"],
])("advice repeats %s", (typed, expected) => {
  expect(withoutSecrets(typed.split(" ")).join(" ")).toBe(expected);
});

test("a shell script loses everything after a secret's flag", () => {
  expect(withoutSecrets(["sh", "-c", "helm upgrade --token abc\nop"])[2]).toBe("helm upgrade --token REDACTED");
});
