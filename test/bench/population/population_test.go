package population

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
)

func TestSeedMatchesShape(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := Shape{
			NodeCount:    rapid.IntRange(1, 7).Draw(t, "nodes"),
			PodsPerNode:  rapid.IntRange(1, 9).Draw(t, "pods"),
			PodsPerApp:   rapid.IntRange(0, 6).Draw(t, "app"),
			HasWorkloads: true,
		}
		podCountByNode, excessPodsByOwner := map[string]int{}, map[types.UID]int32{}
		for object := range shape.BuildSandboxOptions().Seed {
			switch object := object.(type) {
			case *corev1.Pod:
				podCountByNode[object.Spec.NodeName]++
				excessPodsByOwner[object.OwnerReferences[0].UID]++
			case *appsv1.ReplicaSet:
				excessPodsByOwner[object.UID] -= *object.Spec.Replicas
			}
		}
		for _, node := range shape.BuildSandboxOptions().Nodes {
			if podCountByNode[node.Name] != shape.PodsPerNode {
				t.Errorf("node %s has %d pods, expected PodsPerNode", node.Name, podCountByNode[node.Name])
			}
		}
		for owner, excessPods := range excessPodsByOwner {
			if excessPods != 0 {
				t.Errorf("ReplicaSet %s: pod count minus spec.replicas = %d, expected 0", owner, excessPods)
			}
		}
	})
}

func TestPodNamesAreUniqueAcrossGenerations(t *testing.T) {
	shape, names := Shape{NodeCount: 200, PodsPerNode: 30}, sets.New[types.NamespacedName]()
	const generations = 5
	for i := range shape.PodCount() * generations {
		names.Insert(shape.GetPodName(i/generations, i%generations))
	}
	if expected := shape.PodCount() * generations; names.Len() != expected {
		t.Errorf("distinct pod names = %d, expected %d", names.Len(), expected)
	}
}
