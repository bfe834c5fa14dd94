// An extension API server built on k8s.io/apiserver, with one resource that it keeps in memory.

package interop

import (
	"context"
	"net"
	"sync"
	"testing"

	metaopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

var (
	toys  = schema.GroupVersion{Group: "toys.example.com", Version: "v1"}
	kites = toys.WithResource("kites").GroupResource()
)

type Kite struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Maker             string `json:"maker,omitempty"`
}

type KiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Kite `json:"items"`
}

func (k *Kite) DeepCopyObject() runtime.Object {
	return &Kite{k.TypeMeta, *k.ObjectMeta.DeepCopy(), k.Maker}
}

func (l *KiteList) DeepCopyObject() runtime.Object {
	copied := &KiteList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, kite := range l.Items {
		copied.Items = append(copied.Items, *kite.DeepCopyObject().(*Kite))
	}
	return copied
}

type toyServer struct {
	port        int
	certificate []byte
	store       *kiteStore
	stop        func()
}

// startToyServer gives a server that asks the cluster behind a kubeconfig about every request.
func startToyServer(t *testing.T, kubeconfig, hostName string) *toyServer {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(toys, &Kite{}, &KiteList{})
	scheme.AddKnownTypes(schema.GroupVersion{Group: toys.Group, Version: runtime.APIVersionInternal}, &Kite{}, &KiteList{})
	metav1.AddToGroupVersion(scheme, toys)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	check(t, scheme.SetVersionPriority(toys))
	codecs := serializer.NewCodecFactory(scheme)

	config := server.NewConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(kiteDefinitions, openapi.NewDefinitionNamer(scheme))
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(kiteDefinitions, openapi.NewDefinitionNamer(scheme))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	serving := options.NewSecureServingOptions().WithLoopback()
	serving.Listener, serving.ServerCert.CertDirectory = listener, ""
	check(t, serving.MaybeDefaultWithSelfSignedCerts(hostName, nil, nil))
	check(t, serving.ApplyTo(&config.SecureServing, &config.LoopbackClientConfig))
	authentication := options.NewDelegatingAuthenticationOptions()
	authentication.RemoteKubeConfigFile = kubeconfig
	check(t, authentication.ApplyTo(&config.Authentication, config.SecureServing, config.OpenAPIConfig))
	authorization := options.NewDelegatingAuthorizationOptions()
	authorization.RemoteKubeConfigFile, authorization.DenyCacheTTL = kubeconfig, 0
	check(t, authorization.ApplyTo(&config.Authorization))

	generic, err := config.Complete(nil).New("toys", server.NewEmptyDelegate())
	check(t, err)
	store := &kiteStore{
		TableConvertor: rest.NewDefaultTableConvertor(kites),
		events:         watch.NewBroadcaster(16, watch.DropIfChannelFull),
	}
	group := server.NewDefaultAPIGroupInfo(toys.Group, scheme, metav1.ParameterCodec, codecs)
	group.VersionedResourcesStorageMap[toys.Version] = map[string]rest.Storage{kites.Resource: store}
	check(t, generic.InstallAPIGroup(&group))

	ctx, cancel := context.WithCancel(t.Context())
	ended, prepared := make(chan error), generic.PrepareRun()
	go func() { ended <- prepared.RunWithContext(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		store.events.Shutdown()
		check(t, <-ended)
	})
	t.Cleanup(stop)
	certificate, _ := config.SecureServing.Cert.CurrentCertKeyContent()
	return &toyServer{listener.Addr().(*net.TCPAddr).Port, certificate, store, stop}
}

func kiteDefinitions(refer common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	const own, meta = "keelson/interop.", "k8s.io/apimachinery/pkg/apis/meta/v1."
	to := func(name string) *spec.Schema { return &spec.Schema{SchemaProps: spec.SchemaProps{Ref: refer(name)}} }
	kind := func(metadata, field string, content *spec.Schema, others ...string) common.OpenAPIDefinition {
		object := new(spec.Schema).Typed("object", "").SetProperty(field, *content).SetProperty("metadata", *to(metadata))
		object.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty())
		return common.OpenAPIDefinition{Schema: *object, Dependencies: append(others, metadata)}
	}
	definitions := metaopenapi.GetOpenAPIDefinitions(refer)
	definitions[own+"Kite"] = kind(meta+"ObjectMeta", "maker", spec.StringProperty().WithDescription("Who made the kite."))
	definitions[own+"KiteList"] = kind(meta+"ListMeta", "items", spec.ArrayProperty(to(own+"Kite")), own+"Kite")
	return definitions
}

type kiteStore struct {
	rest.TableConvertor
	byKey  sync.Map
	events *watch.Broadcaster
}

func (*kiteStore) New() runtime.Object     { return &Kite{} }
func (*kiteStore) NewList() runtime.Object { return &KiteList{} }
func (*kiteStore) NamespaceScoped() bool   { return true }
func (*kiteStore) GetSingularName() string { return "kite" }
func (*kiteStore) Destroy()                {}

func kiteKey(ctx context.Context, name string) string {
	return request.NamespaceValue(ctx) + "/" + name
}

func (s *kiteStore) Create(ctx context.Context, object runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	kite := object.(*Kite)
	user, _ := request.UserFrom(ctx)
	kite.Maker = user.GetName()
	rest.FillObjectMetaSystemFields(kite)
	s.byKey.Store(kiteKey(ctx, kite.Name), kite.DeepCopyObject())
	return kite, s.events.Action(watch.Added, kite.DeepCopyObject())
}

func (s *kiteStore) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if kite, found := s.byKey.Load(kiteKey(ctx, name)); found {
		return kite.(*Kite).DeepCopyObject(), nil
	}
	return nil, errors.NewNotFound(kites, name)
}

func (s *kiteStore) List(ctx context.Context, _ *internalversion.ListOptions) (runtime.Object, error) {
	list := &KiteList{}
	for _, stored := range s.byKey.Range {
		if kite, namespace := stored.(*Kite), request.NamespaceValue(ctx); namespace == "" || namespace == kite.Namespace {
			list.Items = append(list.Items, *kite)
		}
	}
	return list.DeepCopyObject(), nil
}

func (s *kiteStore) Update(ctx context.Context, name string, change rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	_ rest.ValidateObjectUpdateFunc, _ bool, _ *metav1.UpdateOptions) (runtime.Object, bool, error) {
	kite, err := s.Get(ctx, name, nil)
	if err == nil {
		kite, err = change.UpdatedObject(ctx, kite)
	}
	if err == nil {
		s.byKey.Store(kiteKey(ctx, name), kite.DeepCopyObject())
	}
	return kite, false, err
}

func (s *kiteStore) Watch(context.Context, *internalversion.ListOptions) (watch.Interface, error) {
	return s.events.Watch()
}

func (s *kiteStore) Delete(ctx context.Context, name string, _ rest.ValidateObjectFunc, _ *metav1.DeleteOptions) (runtime.Object, bool, error) {
	kite, err := s.Get(ctx, name, nil)
	s.byKey.Delete(kiteKey(ctx, name))
	return kite, true, err
}
