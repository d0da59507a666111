// A bare client-go elector with release-on-cancel.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func main() {
	election := leaderelection.LeaderElectionConfig{
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { fmt.Println("started leading") },
			OnStoppedLeading: func() { fmt.Println("stopped leading") },
		},
	}
	name := flag.String("lock", "", "the Lease's name")
	flag.DurationVar(&election.LeaseDuration, "lease", 0, "the lease duration")
	flag.DurationVar(&election.RenewDeadline, "renew", 0, "the renew deadline")
	flag.DurationVar(&election.RetryPeriod, "retry", 0, "the retry period")
	flag.BoolVar(&election.ReleaseOnCancel, "release", true, "give the lock up on SIGTERM")
	id := flag.String("identity", os.Getenv("HOSTNAME")+"_"+string(uuid.NewUUID()), "the holder's name")
	flag.Parse()

	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	identity := resourcelock.ResourceLockConfig{Identity: *id}
	election.Lock, err = resourcelock.NewFromKubeconfig(
		resourcelock.LeasesResourceLock, os.Getenv("POD_NAMESPACE"), *name, identity, config, election.RenewDeadline)
	if err != nil {
		log.Fatal(err)
	}

	// Release-on-cancel asks that the work end before the context does.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		fmt.Println("stopped leading")
		cancel()
	}()

	fmt.Println("campaigning")
	leaderelection.RunOrDie(ctx, election)
}
