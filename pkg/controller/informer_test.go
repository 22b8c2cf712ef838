package controller

import (
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

type testRecord struct{ metadata metav1.ObjectMeta }

func (r *testRecord) GetObjectMeta() metav1.Object { return &r.metadata }

func TestInformerContinuesAfterPanic(t *testing.T) {
	for _, panickingCallback := range []string{"transform", "handler"} {
		t.Run(panickingCallback, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, recoverer := fake.NewSimpleClientset(), newTestRecoverer()
				configMaps, deliveredCh := client.CoreV1().ConfigMaps("shop"), make(chan string, 2)
				informer := NewInformer(InformerConfig[*testRecord]{
					ListWatch: NewListWatch(client, configMaps), ObjectType: &corev1.ConfigMap{}, Recoverer: recoverer,
					Transform: func(object metav1.Object) *testRecord {
						if object.GetName() == "transform" {
							panic("injected panic")
						}
						return &testRecord{metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}}
					},
					OnChange: func(_, after *testRecord) {
						if after.metadata.Name == "handler" {
							panic("injected panic")
						}
						deliveredCh <- after.metadata.Name
					},
				})
				go informer.Run(t.Context())
				synctest.Wait()
				for _, name := range []string{panickingCallback, "valid"} {
					if _, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
						t.Fatal(err)
					}
				}
				if actual := <-deliveredCh; actual != "valid" || informer.Get("shop", "valid") == nil {
					t.Errorf(`expected the object "valid" to be delivered and cached, actual delivery %q`, actual)
				}
				assertPanicCount(t, recoverer, 1)
			})
		})
	}
}
