// A for-life elector: it leads until its process ends.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/operator-framework/operator-lib/leader"
	ctrl "sigs.k8s.io/controller-runtime"
)

func main() {
	lock := flag.String("lock", "", "the ConfigMap's name")
	flag.Parse()
	ctx := ctrl.SetupSignalHandler()

	fmt.Println("campaigning")
	if err := leader.Become(ctx, *lock); err != nil {
		log.Fatal(err)
	}
	fmt.Println("started leading")
	<-ctx.Done()
}
