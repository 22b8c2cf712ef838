# Computes recommendations for the Deployment of hamster.yaml without changing any pod. Setting the recommender name
# lets it run alongside the upstream recommender.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: hamster-advice
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: hamster}
  recommenders:
    - name: plimsoll
  updatePolicy:
    updateMode: "Off"
