// Package model is a seeded property test of both autoscalers and the admission webhook, in virtual time.
//
// A seed determines a scenario: workloads, autoscaler specs, load and faults. The model cluster plays the API server,
// the workload controllers, the scheduler and the kubelets. It checks each write of the autoscalers against invariants
// that use none of the product's arithmetic. The order of simultaneous reconciles is not seeded.
//
//	go test ./test/model                                                    # the fixed seeds
//	PLIMSOLL_MODEL_SEED=17 go test -v ./test/model                          # one seed, with its whole timeline
//	PLIMSOLL_MODEL_DURATION=1h PLIMSOLL_MODEL_SEED=1000 go test -v -timeout=0 ./test/model
package model
