"""Takes the kind, the lock's name, and the lease duration, renew deadline and retry period in seconds."""

import os
import sys

from kubernetes import config
from kubernetes.leaderelection.electionconfig import Config
from kubernetes.leaderelection.leaderelection import LeaderElection
from kubernetes.leaderelection.resourcelock.configmaplock import ConfigMapLock
from kubernetes.leaderelection.resourcelock.leaselock import LeaseLock

kind, name, *timings = sys.argv[1:]
config.load_kube_config(os.environ["KUBECONFIG"])
lock = (LeaseLock if kind == "lease" else ConfigMapLock)(name, os.environ["POD_NAMESPACE"], os.environ["HOSTNAME"])
election = Config(
    lock,
    *map(int, timings),
    onstarted_leading=lambda: print("started leading", flush=True),
    onstopped_leading=lambda: print("stopped leading", flush=True),
)

print("campaigning", flush=True)
LeaderElection(election).run()
