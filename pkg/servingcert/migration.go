package servingcert

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
)

// SecretFlag is the flag that sets [Options.Secret]. It identifies the pods that serve the managed certificate.
const SecretFlag = "serving-certificate-secret"

// isVerificationDisabled reports whether object is an APIService with insecureSkipTLSVerify.
func isVerificationDisabled(object *unstructured.Unstructured) bool {
	isInsecure, _, _ := unstructured.NestedBool(object.Object, "spec", "insecureSkipTLSVerify")
	return isInsecure
}

// canEnableVerification reports whether, for one overlap period, this replica has been ready and every pod behind
// apiService has served the managed certificate. The default overlap exceeds Helm's default timeout, so an automatic
// rollback finds the APIService unchanged since the upgrade.
func (r *Rotator) canEnableVerification(ctx context.Context, apiService *unstructured.Unstructured) (bool, error) {
	name := apiService.GetName()
	pod, err := r.findUnmanagedPod(ctx, apiService)
	if err != nil {
		delete(r.verifiableSince, name)
		return false, fmt.Errorf("checking whether APIService %s can be verified: %w", name, err)
	}
	if pod != nil {
		delete(r.verifiableSince, name)
		klog.FromContext(ctx).V(1).Info("TLS verification stays off while a pod serves another certificate", "apiService", name, "pod", klog.KObj(pod))
		return false, nil
	}
	if _, ok := r.verifiableSince[name]; !ok {
		r.verifiableSince[name] = time.Now()
	}
	return min(r.getReadyDuration(), time.Since(r.verifiableSince[name])) >= r.options.defaultOverlap(), nil
}

// findUnmanagedPod returns a pod of apiService's Service that does not serve the managed certificate, or nil.
// Unready pods count, because they can become endpoints at any time, as during a rollback.
func (r *Rotator) findUnmanagedPod(ctx context.Context, apiService *unstructured.Unstructured) (*corev1.Pod, error) {
	namespace, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "namespace")
	name, _, _ := unstructured.NestedString(apiService.Object, "spec", "service", "name")
	service, err := r.core.Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || len(service.Spec.Selector) == 0 {
		return nil, err
	}
	pods, err := r.core.Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.FormatLabels(service.Spec.Selector),
		FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && !slices.ContainsFunc(pod.Spec.Containers, hasSecretFlag) {
			return &pod, nil
		}
	}
	return nil, nil
}

func hasSecretFlag(container corev1.Container) bool {
	return slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(argument string) bool {
		return strings.Contains(argument, "--"+SecretFlag)
	})
}
