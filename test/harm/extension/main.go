// An extension API server with no resources, and with the admission plugins that one gets by default.
package main

import (
	"context"
	"log"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	codecs := serializer.NewCodecFactory(scheme)

	recommended := options.NewRecommendedOptions("", codecs.LegacyCodec())
	recommended.Etcd = nil
	recommended.AddFlags(pflag.CommandLine)
	pflag.Parse()
	check(recommended.SecureServing.MaybeDefaultWithSelfSignedCerts("localhost", nil, nil))

	config := server.NewRecommendedConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.SkipOpenAPIInstallation = true
	check(recommended.ApplyTo(config))
	extension, err := config.Complete().New("extension", server.NewEmptyDelegate())
	check(err)
	check(extension.PrepareRun().RunWithContext(context.Background()))
}
