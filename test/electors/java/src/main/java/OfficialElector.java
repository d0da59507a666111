import io.kubernetes.client.extended.leaderelection.LeaderElectionConfig;
import io.kubernetes.client.extended.leaderelection.LeaderElector;
import io.kubernetes.client.extended.leaderelection.resourcelock.ConfigMapLock;
import io.kubernetes.client.extended.leaderelection.resourcelock.LeaseLock;
import io.kubernetes.client.openapi.apis.CoreV1Api;
import io.kubernetes.client.util.Config;
import java.time.Duration;

/** Takes the kind, the lock's name, and the lease duration, renew deadline and retry period in seconds. */
public class OfficialElector {
  public static void main(String[] args) throws Exception {
    var namespace = System.getenv("POD_NAMESPACE");
    var identity = System.getenv("HOSTNAME");
    var client = Config.fromConfig(System.getenv("KUBECONFIG"));
    var config = new LeaderElectionConfig(
        args[0].equals("lease")
            ? new LeaseLock(namespace, args[1], identity, client)
            : new ConfigMapLock(namespace, args[1], identity, client),
        Duration.ofSeconds(Long.parseLong(args[2])),
        Duration.ofSeconds(Long.parseLong(args[3])),
        Duration.ofSeconds(Long.parseLong(args[4])));

    // The first request loads most of the client, which can take longer than the renew deadline.
    new CoreV1Api(client).readNamespacedPod(identity, namespace).execute();
    System.out.println("campaigning");
    try (var elector = new LeaderElector(config)) {
      elector.run(() -> System.out.println("started leading"), () -> System.out.println("stopped leading"));
    }
    System.exit(1);
  }
}
