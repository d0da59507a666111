// A manager with one runnable that needs the lock.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	options := ctrl.Options{
		LeaderElection:          true,
		LeaderElectionNamespace: os.Getenv("POD_NAMESPACE"),
		LeaseDuration:           flag.Duration("lease", 0, "the lease duration"),
		RenewDeadline:           flag.Duration("renew", 0, "the renew deadline"),
		RetryPeriod:             flag.Duration("retry", 0, "the retry period"),
		Metrics:                 server.Options{BindAddress: "0"},
	}
	flag.StringVar(&options.LeaderElectionID, "lock", "", "the Lease's name")
	flag.BoolVar(&options.LeaderElectionReleaseOnCancel, "release-on-cancel", false, "free the lock on the way out")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		log.Fatal(err)
	}
	if err := mgr.Add(manager.RunnableFunc(work)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("campaigning")
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context) error {
	fmt.Println("started leading")
	<-ctx.Done()
	fmt.Println("stopped leading")
	return nil
}
