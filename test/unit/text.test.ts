import fc from "fast-check";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { asJson, asYaml, printable, wrapped } from "../../src/output/text.ts";

test("no control character survives, and JSON and YAML still say the same", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      expect(printable(text)).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(asJson(text)).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(JSON.parse(asJson(text))).toBe(text);
      expect(asYaml({ text })).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
      expect(load(`${asYaml({ text })}\n`)).toEqual({ text });
    }),
  );
});

test("prose is wrapped under its label, and a command is not", () => {
  expect(wrapped("Verdict:  Stuck: its holder has ended and standbys wait", 40)).toBe(
    "Verdict:  Stuck: its holder has ended\n          and standbys wait",
  );
  expect(wrapped("  12. open lease/orders, lease/mailer and lease/backup", 40)).toBe(
    "  12. open lease/orders, lease/mailer\n      and lease/backup",
  );
  const command = "    kubectl leader release lease/orders -n shop --force";
  expect(wrapped(command, 40)).toBe(command);
});
