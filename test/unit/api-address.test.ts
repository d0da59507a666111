import { expect, test } from "vitest";
import { apiAddressProgram } from "../../src/lock/api-address.ts";

test.for([
  ["kube-system/plndr-cp-lock", undefined, "kube-vip"],
  ["kube-system/edge-plndr-cp-lock", undefined, "kube-vip"],
  ["kube-system/vip-control-plane", "kube-vip", "kube-vip"],
  ["default/kubevip-kubernetes", undefined, "kube-vip"],
  ["kube-system/cilium-l2announce-default-kubernetes", undefined, "Cilium"],
  ["kube-system/plndr-svcs-lock", "kube-vip", undefined],
  ["shop/kubevip-kubernetes", "kube-vip", undefined],
  ["shop/kubevip-cp-admin", "kube-vip", undefined],
  ["kube-system/cilium-l2announce-shop-web", undefined, undefined],
  ["capi/kubeadm-control-plane-manager", "manager", undefined],
])("%s, renewed by %s, places the API server's address for %s", ([key, manager, program]) => {
  const [namespace, name] = key.split("/");
  expect(apiAddressProgram({ namespace, name, parts: [{ manager }] })).toBe(program);
});
