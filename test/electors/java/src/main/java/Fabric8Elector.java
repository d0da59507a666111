import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderCallbacks;
import io.fabric8.kubernetes.client.extended.leaderelection.LeaderElectionConfigBuilder;
import io.fabric8.kubernetes.client.extended.leaderelection.resourcelock.ConfigMapLock;
import io.fabric8.kubernetes.client.extended.leaderelection.resourcelock.LeaseLock;
import java.time.Duration;

/** Takes the kind, the lock's name, and the lease duration, renew deadline and retry period in seconds. */
public class Fabric8Elector {
  public static void main(String[] args) {
    var namespace = System.getenv("POD_NAMESPACE");
    var identity = System.getenv("HOSTNAME");
    var config = new LeaderElectionConfigBuilder()
        .withName(args[1])
        .withLock(args[0].equals("lease")
            ? new LeaseLock(namespace, args[1], identity)
            : new ConfigMapLock(namespace, args[1], identity))
        .withLeaseDuration(Duration.ofSeconds(Long.parseLong(args[2])))
        .withRenewDeadline(Duration.ofSeconds(Long.parseLong(args[3])))
        .withRetryPeriod(Duration.ofSeconds(Long.parseLong(args[4])))
        .withLeaderCallbacks(new LeaderCallbacks(
            () -> System.out.println("started leading"),
            () -> {
              System.out.println("stopped leading");
              System.exit(1);
            },
            leader -> {}))
        .build();

    try (var client = new KubernetesClientBuilder().build()) {
      // The first request loads most of the client, which can take longer than the renew deadline.
      client.pods().inNamespace(namespace).withName(identity).get();
      System.out.println("campaigning");
      client.leaderElector().withConfig(config).build().run();
    }
  }
}
